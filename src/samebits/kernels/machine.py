"""A scalar function as steps for `machine.wgsl`, which is how `soft` runs one."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from samebits.dtypes import words_of
from samebits.kernels.assembly import assemble_builtin
from samebits.kernels.generating import AXES
from samebits.kernels.kernel import Kernel, described
from samebits.scalar.function import Function
from samebits.scalar.simplifying import for_adapters
from samebits.scalar.terms import OPERATIONS

INPUTS = 4
_REGISTERS = 64
_CODES = {op: code for code, op in enumerate(OPERATIONS)}


@cache
def machine() -> Kernel:
    """Its arrays' places are in the order: four inputs, the output, the position."""
    sizes = {"AXES": AXES, "THREADS": 256, "PLACES": INPUTS + 2, "LITERALS": 1}
    constants = sizes | {"REGISTERS": _REGISTERS} | {op.upper(): n for op, n in _CODES.items()}
    return described(
        assemble_builtin(["elementwise/machine.wgsl"], constants, ("machine", ())), sizes
    )


@lru_cache(1024)
def encoded(function: Function, literals: Sequence[int]) -> tuple[bytes, tuple[int, ...]]:
    """The steps, and the words that tell the machine its result's size and registers."""
    function = for_adapters(function)
    try:
        return _encoded(function, literals)
    except OverflowError:
        return _encoded(_just_in_time(function), literals)


def _just_in_time(function: Function) -> Function:
    """Each step as late as it can be, so that a short chain keeps pace with one that reads it."""
    height = [0] * len(function.steps)
    for at in reversed(range(len(height))):
        for arg in function.steps[at].args:
            height[arg] = max(height[arg], height[at] + 1)
    order = sorted(range(len(height)), key=lambda at: -height[at])
    place = {old: new for new, old in enumerate(order)}
    steps = [function.steps[at] for at in order]
    return replace(
        function,
        steps=tuple(step._replace(args=tuple(place[arg] for arg in step.args)) for step in steps),
        results=tuple(place[at] for at in function.results),
    )


def _encoded(function: Function, literals: Sequence[int]) -> tuple[bytes, tuple[int, ...]]:
    parts = [
        (at, dtype.itemsize, part)
        for at, dtype in enumerate(function.inputs)
        for part in range(words_of(1, dtype))
    ]
    last = {arg: at for at, step in enumerate(function.steps) for arg in step.args}
    last |= dict.fromkeys(function.results, len(function.steps))
    free, registers, code = list(range(_REGISTERS))[::-1], list[int](), bytearray()
    for at, (op, args, number, _) in enumerate(function.steps):
        words = [registers[arg] for arg in args] or [number]
        if op == "input":
            words = list(parts[number])
        elif op == "literal":
            op, words = "constant", [literals[number]]
        free += [registers[arg] for arg in dict.fromkeys(args) if last[arg] == at]
        if not free:
            raise OverflowError(f"{function.name} holds more than {_REGISTERS} values at once")
        registers.append(free.pop())
        code += struct.pack("<4I", _CODES[op] | registers[at] << 8, *[*words, 0, 0][:3])
    (dtype,) = function.outputs
    return bytes(code), (dtype.itemsize, *[registers[at] for at in function.results])
