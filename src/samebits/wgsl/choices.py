"""Finds the reads that a `select` may throw away, as in `select(0, items[i], i < count)`.

WGSL makes such a read even when its index is out of bounds, and then promises nothing. Hardening
skips it, so the interpreter can let it go.
"""

from collections.abc import Iterator

from samebits.wgsl import ir
from samebits.wgsl.types import BOOL

UNCHOSEN = "`select` reads it though it is not chosen: use `if`, or give the case `harden: soft`"


def is_choice(node: ir.Node) -> bool:
    """Whether it is a `select` of one whole value or the other."""
    return (
        isinstance(node, ir.Operation) and node.name == "select" and node.operands[2].type == BOOL
    )


def optional_reads(function: ir.Function) -> Iterator[ir.Load]:
    """Those of a variable by its name, whose value reaches a choice through operators alone."""
    for node in function.nodes:
        waiting = [*node.operands[:2]] if isinstance(node, ir.Operation) and is_choice(node) else []
        for each in waiting:
            if isinstance(each, ir.Load) and indexings(each.view):
                yield each
            elif isinstance(each, ir.Operation) and not is_choice(each):
                waiting += each.operands
            elif isinstance(each, ir.Construct | ir.Pick):
                waiting += each.parts if isinstance(each, ir.Construct) else [each.base]


def indexings(view: ir.View) -> list[ir.Indexed]:
    """The steps by an index from a variable to the view. It has none if a pointer leads there."""
    found = []
    while isinstance(view, ir.Part | ir.Indexed):
        found += [view] if isinstance(view, ir.Indexed) else []
        view = view.base
    return found[::-1] if isinstance(view, ir.Root) else []
