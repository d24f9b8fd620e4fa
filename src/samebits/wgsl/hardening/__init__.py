"""Rewrites a shader so that it gives the interpreter's bits, with the interface that it had."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile

from samebits.plan import Module
from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Finding, Place, Rejected
from samebits.wgsl.hardening.comments import Comments
from samebits.wgsl.hardening.declarations import Declarations
from samebits.wgsl.hardening.floats import Arithmetic
from samebits.wgsl.hardening.output import Output
from samebits.wgsl.interface import entry_points, override_keys, require_entries
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.pipeline import CheckedModule, checked
from samebits.wgsl.semantics.spelling import render_stage

__all__ = ["Arithmetic", "harden"]

_HEADER = """\
// Written by `samebits harden --arithmetic {}`. Edit its source, and harden that again.
//
// Each f32 is held as a u32 of its bits, so the host's buffers stay as they were. A run gives the
// bits of samebits' interpreter if it has no race, no index out of bounds, and no loop that Mesa's
// software drivers cut short: `samebits check` looks for those."""
_PROMISES = {
    "soft": "// The arithmetic is done in integers, so those bits follow from the specification.",
    "auto": """\
// The arithmetic is done in pinned and guarded hardware floats, which the specification does not
// fix. This shader has no self-test: its bits hold only on the adapters that `samebits run` has
// tested it on. For any other, use `--arithmetic soft`.""",
}
_LEFT = "// Left as written, and so not hardened: "


def harden(
    module: Module, arithmetic: Arithmetic = "soft", required: Collection[str] | None = None
) -> Module:
    """Raises `Rejected` if a `required` entry point cannot be hardened. By default all are.

    Any other compute entry point is hardened if it can be. The rest stay as they are written.
    """
    source = checked(module)
    entries, buffers = _entries(source, required)
    unit, comments = source.unit, Comments(module)
    hardened = unit.reached(entries)
    values = {
        n: node for n, item in unit.declared.items() if isinstance(node := item.node, s.Value)
    }
    overrides = override_keys(module)
    left = [name for name in entry_points(module) if name not in entries]
    left += [name for name, item in unit.declared.items() if render_stage(item.node)]
    # A host may name an override or a binding that nothing uses.
    unused = [n for n, node in values.items() if node.attribute("binding") or n in overrides]
    kept = unit.reached([*left, *(n for n in unused if n not in hardened and n not in buffers)])
    buffers = {name: each for name, each in buffers.items() if name in hardened or name not in kept}
    output = Output(unit, {*entries, *overrides, *kept})
    with deep_recursion(module.name):
        writer = Declarations(source, output, comments, arithmetic, [*entries.values()], buffers)
        roots = [writer.override(name) for name in overrides if name in hardened]
        roots += [*map(writer.variable, buffers.values()), *map(writer.function, entries.values())]
    own, added = output.sections(roots)
    places = [item.node.at for item in unit.declared.values()]
    for position, name in enumerate(unit.declared):
        if name in kept and name not in roots:
            own.append((position, _tidied(unit.declared[name].text)))

    header = [_HEADER.format(arithmetic), "//", _PROMISES[arithmetic]]
    header += ["//", f"{_LEFT}{', '.join(left)}."] * bool(left)
    opening = list(dropwhile(_is_of_header, comments.opening))
    lines = [*header, *[""] * bool(opening), *opening]
    for item in unit.items:
        if isinstance(item.node, s.Directive) and item.node.keyword != "requires":
            lines += ["", _tidied(item.text)]
    own.sort(key=lambda pair: pair[0])
    lines += _spaced(((text, places[at] if at >= 0 else None) for at, text in own), comments)
    if added:
        lines += ["", "// All that follows is added by hardening."]
        lines += _spaced(
            ((text, None) for text in sorted(added, key=lambda x: "\n" in x)), comments
        )
    return Module(module.name, "\n".join(lines) + "\n")


def _is_of_header(line: str) -> bool:
    """What an earlier hardening promised no longer holds."""
    texts = (f"{_HEADER.format(name)}\n{promise}" for name, promise in _PROMISES.items())
    return line.startswith(_LEFT) or any(line in text.split("\n") for text in texts)


def _spaced(texts: Iterable[tuple[str, Place | None]], comments: Comments) -> Iterator[str]:
    """Declarations with their comments, and a blank line around each of several lines."""
    previous = "\n"
    for text, at in texts:
        lines = comments.around(at, text.split("\n")) if at else text.split("\n")
        yield from [""] * (lines[0] != "" and "\n" in text + previous) + lines
        previous = text


def _entries(
    source: CheckedModule, required: Collection[str] | None
) -> tuple[dict[str, ir.Function], dict[str, ir.Variable]]:
    """The entry points to harden, and every buffer that can be."""
    module, names = source.module, require_entries(source.module, required or ())
    entries, buffers, faults = {}, {}, set[Finding]()
    for name in names:
        try:
            entries[name] = source.entry(name, floats=True)
        except Rejected as error:
            faults.update(error.findings if required is None or name in required else ())
    if faults:
        raise Rejected(sorted(faults))
    for name, item in source.unit.declared.items():
        if isinstance(item.node, s.Value) and item.node.attribute("binding"):
            with suppress(Rejected), deep_recursion(module.name):
                if isinstance(meant := source.declarations.meaning(name), ir.Root):
                    buffers[name] = meant.variable
    return entries, buffers


def _tidied(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
