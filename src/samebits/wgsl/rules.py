"""The words that put WGSL outside the subset, found without its types."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from samebits.plan import Module
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Finding, Kind, Place, Rejected
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import Unit, parse
from samebits.wgsl.scopes import Item
from samebits.wgsl.semantics.calls import FLOAT_BUILTINS
from samebits.wgsl.shifts import unmasked_shifts

_HALF = re.compile(r"f16|(vec|mat[234]x)[234]h|[0-9.].*h")
# Most declarations have none of these, and need no closer look.
_SUSPECT = re.compile(r"f16|[0-9.]h|subgroup|quad|discard")
_PREDECLARED: dict[Kind, re.Pattern[str]] = {
    "float": re.compile(
        "f16|f32|f64|vec[234][fh]|mat[234]x[234][fh]?|(dpd[xy]|fwidth)(Coarse|Fine)?|"
        + "|".join(FLOAT_BUILTINS)
    ),
    "atomic": re.compile(r"atomic(?!Load$|Store$)[A-Z]\w+"),
    "subgroup": re.compile(r"subgroup[sA-Z_]\w*|num_subgroups|quad(Broadcast|Swap)\w*"),
}

_ADVICE: dict[Kind, str] = {
    "float": "is floating point, which adapters may round, fuse and flush differently. Give the "
    'case `harden: soft`, or use integers, or `// @include "arithmetic/soft.wgsl"`.',
    "atomic": "could show the order of atomic accesses. Use `atomicAdd`, and drop its result.",
    "subgroup": "depends on subgroups, whose size and members each adapter chooses. Exchange "
    "values through workgroup memory instead.",
    "discard": "belongs to fragment shaders. Use `return`.",
}
_HALF_ADVICE = (
    "is f16, which the interpreter cannot run and `harden` cannot rewrite. Use f32, with "
    "`unpack2x16float`, or give the case `contract: pinned`."
)


def check_subset(module: Module) -> tuple[Finding, ...]:
    """The stricter rule of samebits' own integer kernels, for every line, reached or not.

    There is no float. One can enter a program only by a literal, or by a predeclared type or
    function, so finding those finds them all. The only atomic update is an `atomicAdd` whose result
    is dropped. A module that does not parse gives one finding.
    """
    try:
        unit = parse(module)
    except Rejected as error:
        return error.findings
    return _findings(unit)


@lru_cache(maxsize=256)
def _findings(unit: Unit) -> tuple[Finding, ...]:
    found = {_finding(*each) for each in _words(unit, unit.items)}
    with deep_recursion(unit.name):
        return tuple(sorted({*found, *unmasked_shifts(unit, unit.items)}))


def float_finding(at: Place) -> Finding:
    return Finding(at, "float", f"a value here {_ADVICE['float']}")


def beyond_reach(unit: Unit, items: Iterable[Item]) -> list[Finding]:
    """What these items hold that can be neither interpreted nor hardened, by its words alone."""
    found = set()
    for at, kind, text in _words(unit, (item for item in items if _SUSPECT.search(item.text))):
        if kind == "float" and _HALF.fullmatch(text):
            found.add(Finding(at, kind, f"`{text[:40]}` {_HALF_ADVICE}"))
        elif kind in ("subgroup", "discard"):
            found.add(_finding(at, kind, text))
    return sorted(found)


@lru_cache(maxsize=256)
def features_of(unit: Unit) -> frozenset[str]:
    """What an adapter must have to compile the module, even if no entry point of a plan uses it."""
    names = {"subgroup": "subgroups", "float": "shader-f16"}
    return frozenset(names[f.kind] for f in beyond_reach(unit, unit.items) if f.kind in names)


def _words(unit: Unit, items: Iterable[Item]) -> Iterator[tuple[Place, Kind, str]]:
    for item in items:
        words = [name for name in item.free if name.text not in unit.declared]
        dropped = set()
        for node in item.nodes:
            if isinstance(node, s.Literal):
                if node.kind == "FLOAT":
                    yield node.at, "float", node.text
            elif isinstance(node, s.Evaluation) and isinstance(node.value, s.Call):
                if node.value.callee.text == "atomicAdd":
                    dropped.add(node.value.callee)
            elif isinstance(node, s.Jump) and node.keyword == "discard":
                yield node.at, "discard", "discard"
            elif isinstance(node, s.Attribute) and node.name == "subgroup_size":
                yield node.at, "subgroup", node.name
            elif (isinstance(node, s.Attribute) and node.name == "builtin") or (
                isinstance(node, s.Directive) and node.keyword == "enable"
            ):
                words += [word for word in node.arguments if isinstance(word, s.Name)]
        for word in words:
            if word not in dropped and (kind := _kind_of(word.text)):
                yield word.at, kind, word.text


@lru_cache(maxsize=1024)
def _kind_of(word: str) -> Kind | None:
    return next((kind for kind, pattern in _PREDECLARED.items() if pattern.fullmatch(word)), None)


def _finding(at: Place, kind: Kind, text: str) -> Finding:
    return Finding(at, kind, f"`{text[:40]}` {_ADVICE[kind]}")
