"""The subset check: what a module may not contain, whether or not any entry point reaches it.

A float can enter a program only by a literal, or by a predeclared type or function, so finding
those finds every float, however it is then named, inferred or converted.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from samebits.plan import Module
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Finding, Kind, Rejected
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import Unit, parse
from samebits.wgsl.shifts import unmasked_shifts

_FLOAT_FUNCTIONS = (
    "a?(cos|sin|tan)h? atan2 ceil cross degrees determinant distance dpd[xy](Coarse|Fine)? exp2? "
    "faceForward floor fma fract frexp fwidth(Coarse|Fine)? inverseSqrt ldexp length log2? mix "
    "modf normalize pow quantizeToF16 radians reflect refract round saturate smoothstep sqrt step "
    "transpose trunc (un)?pack(4x8|2x16)[su]norm (un)?pack2x16float"
)
_PREDECLARED: dict[Kind, re.Pattern[str]] = {
    "float": re.compile(
        "|".join(["f16|f32|f64|vec[234][fh]|mat[234]x[234][fh]?", *_FLOAT_FUNCTIONS.split()])
    ),
    "atomic": re.compile(r"atomic([A-Z]\w+)?"),
    "subgroup": re.compile(r"subgroup[sA-Z_]\w*|num_subgroups|quad(Broadcast|Swap)\w*"),
}

_ADVICE: dict[Kind, str] = {
    "float": "is floating point, which adapters may round, fuse and flush differently. Use "
    'integers, or `// @include "arithmetic/soft.wgsl"`, or give the case `contract: pinned`.',
    "atomic": "is atomic, and invocations reach an atomic in no fixed order. Give each invocation "
    "its own slot, and combine the slots after a barrier or in another pass.",
    "subgroup": "depends on subgroups, whose size and members each adapter chooses. Exchange "
    "values through workgroup memory instead.",
    "discard": "belongs to fragment shaders. Use `return`.",
}


def check_subset(module: Module) -> tuple[Finding, ...]:
    """Everything that puts `module` outside the integer subset, by file and line.

    A module that does not parse gives one finding. Those of the kind `shift` are for the caller
    to weigh: the specification defines such a shift, but a driver has to take care over it.
    """
    try:
        unit = parse(module)
    except Rejected as error:
        return error.findings
    return _findings(unit)


def require_subset(module: Module) -> tuple[Finding, ...]:
    """Raises `Rejected` for a module outside the subset, and else gives its unmasked shifts."""
    findings = check_subset(module)
    if errors := [finding for finding in findings if finding.kind != "shift"]:
        raise Rejected(errors)
    return findings


@lru_cache(maxsize=256)
def _findings(unit: Unit) -> tuple[Finding, ...]:
    with deep_recursion(unit.name):
        return tuple(sorted({*_forbidden(unit), *unmasked_shifts(unit)}))


def _forbidden(unit: Unit) -> Iterator[Finding]:
    for item in unit.items:
        words = [name for name in item.free if name.text not in unit.declared]
        for node in item.nodes:
            if isinstance(node, s.Literal):
                if node.kind == "FLOAT":
                    yield _finding(node, "float", node.text)
            elif isinstance(node, s.Jump) and node.keyword == "discard":
                yield _finding(node, "discard", "discard")
            elif (isinstance(node, s.Attribute) and node.name == "builtin") or (
                isinstance(node, s.Directive) and node.keyword == "enable"
            ):
                words += [word for word in node.arguments if isinstance(word, s.Name)]
        for word in words:
            for kind, pattern in _PREDECLARED.items():
                if pattern.fullmatch(word.text):
                    yield _finding(word, kind, word.text)


def _finding(node: s.Node, kind: Kind, text: str) -> Finding:
    return Finding(node.at, kind, f"`{text[:40]}` {_ADVICE[kind]}")
