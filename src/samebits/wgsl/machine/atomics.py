"""Atomic accesses. The race detector lets through only those whose order cannot show."""

import numpy as np

from samebits.wgsl import ir
from samebits.wgsl.machine.memory import Shared
from samebits.wgsl.machine.races import Access
from samebits.wgsl.machine.state import State
from samebits.wgsl.machine.views import Thunk, Views
from samebits.wgsl.operations import Value
from samebits.wgsl.types import I32

# Each update, and its family: updates of one family commute.
_UPDATES: dict[str, tuple[np.ufunc, str]] = {
    "atomicAdd": (np.add, "`atomicAdd` or `atomicSub`"),
    "atomicSub": (np.subtract, "`atomicAdd` or `atomicSub`"),
    "atomicMax": (np.maximum, "`atomicMax`"),
    "atomicMin": (np.minimum, "`atomicMin`"),
    "atomicAnd": (np.bitwise_and, "`atomicAnd`"),
    "atomicOr": (np.bitwise_or, "`atomicOr`"),
    "atomicXor": (np.bitwise_xor, "`atomicXor`"),
}


def discarded(function: ir.Function) -> set[ir.Expression]:
    """The expressions that are statements, or the values of a `let` that nothing uses."""
    used = {node.named for node in function.nodes if isinstance(node, ir.Use)}
    return {
        node.value
        for node in function.nodes
        if isinstance(node, ir.Evaluate) or (isinstance(node, ir.Let) and node.named not in used)
    }


def _access(name: str, used: bool) -> Access:
    if name == "atomicLoad":
        return Access("loads", commutes=True, atomic=True, only_reads=True)
    if name not in _UPDATES:
        return Access("stores to" if name == "atomicStore" else "exchanges", atomic=True)
    if used:
        return Access(f"uses the result of `{name}` on", atomic=True)
    return Access(f"calls {_UPDATES[name][1]} on", commutes=True, atomic=True)


def atomic_call(
    state: State, views: Views, node: ir.AtomicCall, operand: Thunk | None, used: bool
) -> Thunk:
    locate, site = views.locate(node.view), views.site(node.at)
    access, reads = _access(node.name, used), node.name != "atomicStore"
    update = _UPDATES[node.name][0] if node.name in _UPDATES else None
    dtype = np.int32 if node.type == I32 else np.uint32

    def call() -> Value:
        (memory, offset, strays), given = locate(), operand() if operand else None
        assert isinstance(memory, Shared)
        for stray in strays:
            stray.check(state)
        words, places = memory.atomically(offset, site, access, reads=reads, writes=bool(operand))
        before = np.zeros(state.width, np.uint32)
        before[state.active.indices] = words[places]
        if operand:
            values = np.broadcast_to(np.asarray(state.active.of(given), np.uint32), places.shape)
            if update:
                update.at(words.view(dtype), places, values.view(dtype))
            else:
                words[places] = values
        return before if state.width > 1 else before.item()

    return call
