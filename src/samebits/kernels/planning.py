"""A graph and the values of its inputs as a plan, whose buffers keep the inputs' names."""

from collections.abc import Sequence
from dataclasses import replace

from samebits.graph.nodes import Graph
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program
from samebits.plan import Buffer, Plan


def plan_of(
    graph: Graph,
    arithmetic: Arithmetic,
    inputs: Sequence[tuple[str, bytes]],
    outputs: Sequence[str],
) -> Plan:
    """An input that nothing reads is left out. One whose name is taken gets a mark after it."""
    program = Program(arithmetic)
    lowered = lower(program, graph)
    plan = program.plan(dict(zip(outputs, lowered.outputs, strict=True)))
    given = {x.buffer: each for x, each in zip(lowered.inputs, inputs, strict=True)}
    bound = {binding.buffer for dispatch in plan.dispatches for binding in dispatch.bindings}
    buffers = {b.name: b for b in plan.buffers if b.name not in given}
    taken = set(buffers)
    for old, (name, data) in given.items():
        if old in bound:
            while name in taken:
                name += "'"
            taken.add(name)
            buffers[old] = Buffer(name, len(words := padded(data)), words)
    dispatches = tuple(
        replace(d, bindings=tuple(replace(b, buffer=buffers[b.buffer].name) for b in d.bindings))
        for d in plan.dispatches
    )
    return replace(plan, buffers=tuple(buffers.values()), dispatches=dispatches)


def padded(data: bytes) -> bytes:
    """With zeros to fill its last word."""
    return data + bytes(-len(data) % 4)
