"""Scalar functions as vector code: one line for each operation of `scalar.terms`."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from samebits.cpu.code import Code
from samebits.cpu.values import FLOAT, WORD, Value
from samebits.dtypes import FLOAT32
from samebits.scalar.function import Function, function_of, leaves

# A scalar function of floats, which gives one float or a tuple of them.
Definition = Callable[..., Any]


def _floor(x: Value) -> Value:
    target = x.code.target
    if target.family == "arm" or "+sse4.1" in target.features:
        return x.intrinsic("floor")
    # Without the instruction, LLVM would call the maths library for each lane.
    near = x.truncated().cast("sitofp", FLOAT)
    below = (near > x).select(near - 1, near).intrinsic("copysign", x)
    return (x.intrinsic("fabs") < 2.0**23).select(below, x)


_ON_BITS: Mapping[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "quotient": lambda a, b: a // b.equals(0).select(1, b),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": lambda a, b: a << (b & 31),
    "shift_right": lambda a, b: a >> (b & 31),
    "shift_right_signed": lambda a, b: a.apply("ashr", b & 31),
    "leading_zeros": Value.leading_zeros,
    "equal": Value.equals,
    "less": lambda a, b: a.apply("icmp ult", b),
    "less_signed": operator.lt,
    "both": operator.and_,
    "either": operator.or_,
    "not": operator.invert,
    "f_from_int": lambda x: x.cast("sitofp", FLOAT).view(WORD),
}
_ON_FLOATS: Mapping[str, Callable[..., Value]] = {
    "f_add": operator.add,
    "f_subtract": operator.sub,
    "f_multiply": operator.mul,
    "f_divide": operator.truediv,
    "f_negate": operator.neg,
    "f_sqrt": lambda x: x.intrinsic("sqrt"),
    "f_equal": Value.equals,
    "f_less": operator.lt,
    "f_floor": _floor,
    "f_to_int": Value.truncated,
}


class Result(NamedTuple):
    """A step's `bits`, and a `loose` value that may be another NaN where they are one.

    Float operations cannot tell NaNs apart, so they take the loose one. LLVM drops whichever is
    not used, and so a NaN is made canonical only where its bits are looked at.
    """

    bits: Value
    loose: Value

    @classmethod
    def of(cls, value: Value) -> "Result":
        """From a computed float, or from anything else as it is."""
        return cls(value.canonical() if value.kind == FLOAT else value, value)


def write(
    code: Code, function: Function, lanes: int, given: Mapping[str, Sequence[Value]]
) -> list[Result]:
    """Each word of the outputs. `given` has the leaves other than constants, by their `op`."""
    done: list[Result] = []
    for step in function.steps:
        args = [done[arg] for arg in step.args]
        if step.op == "constant":
            result = Result.of(code.constant(step.number, WORD, lanes))
        elif not args:
            result = Result.of(given[step.op][step.number].spread(lanes))
        elif step.op == "select":
            (condition, _), a, b = args
            loose = condition.select(a.loose.view(FLOAT), b.loose.view(FLOAT))
            result = Result(condition.select(a.bits, b.bits), loose)
        elif step.op in _ON_FLOATS:
            result = Result.of(_ON_FLOATS[step.op](*[x.loose.view(FLOAT) for x in args]))
        else:
            result = Result.of(_ON_BITS[step.op](*[x.bits for x in args]))
        done.append(result)
    return [done[place] for place in function.results]


def apply(definition: Definition, *floats: Value) -> list[Value]:
    """Writes a scalar function into a kernel, on floats that the kernel computed."""
    function = _function(definition, len(floats))
    results = write(floats[0].code, function, floats[0].lanes, {"input": floats})
    return [x.loose.view(FLOAT) for x in results]


@cache
def _function(definition: Definition, arity: int) -> Function:
    inputs = [FLOAT32] * arity
    results = definition(*leaves("input", inputs))
    return function_of("inlined", inputs, results if isinstance(results, tuple) else [results])
