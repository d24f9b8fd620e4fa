"""A definition as a list of steps for given types of operand, and its value in every lane."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from samebits.dtypes import FLOAT32, INT32, UINT32
from samebits.reference.words import require_ieee
from samebits.scalar.evaluation import IN_NUMPY
from samebits.scalar.function import Function, function_of, leaves
from samebits.wgsl.operations import Rule, Value, flat
from samebits.wgsl.types import F32, I32, U32, Scalar, Type

_DTYPES = {F32: FLOAT32, I32: INT32, U32: UINT32}


def is_componentwise(name: str) -> bool:
    from samebits.wgsl.floats.definitions import COMPONENTWISE

    return name in COMPONENTWISE


@cache
def traced(name: str, kinds: tuple[Type, ...]) -> Function:
    """Its inputs are the operands' scalars in order, and its outputs are the result's."""
    # A kernel of integers never needs the library's functions, which take a while to load.
    from samebits.wgsl.floats.definitions import COMPONENTWISE, WHOLE

    dtypes = [_DTYPES[leaf] for kind in kinds for _, leaf in kind.leaves]
    inputs = iter(leaves("input", dtypes))

    def operand(kind: Type) -> Any:
        return next(inputs) if isinstance(kind, Scalar) else [operand(p) for _, p in kind.parts()]

    operands = list(map(operand, kinds))
    if name in WHOLE:
        return function_of(name, dtypes, list(_scalars(WHOLE[name](*operands))))
    columns = [list(_scalars(each)) for each in operands]
    count = max(map(len, columns))
    results = list(map(COMPONENTWISE[name], *[c * count if len(c) == 1 else c for c in columns]))
    members = list(zip(*results, strict=True)) if isinstance(results[0], tuple) else results
    return function_of(name, dtypes, list(_scalars(members)))


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _scalars(part)
    else:
        yield value


def result_steps(function: Function) -> list[int]:
    """The step that gives each output. A truth is stored as a choice of 1 or 0, made on it."""
    return [
        function.steps[at].args[0] if dtype.kind == "b" else at
        for at, dtype in zip(function.results, function.outputs, strict=True)
    ]


def rule_of(name: str, kinds: tuple[Type, ...]) -> Rule:
    """As those of operations.py, with each f32 held as its bits. The caller silences NumPy."""
    require_ieee()
    function = traced(name, kinds)
    results = result_steps(function)
    steps = list(enumerate(function.steps[: max(results) + 1]))
    start = [np.array([step.number], np.uint32) for _, step in steps]
    inputs = [(at, step.number) for at, step in steps if step.op == "input"]
    work = [(at, IN_NUMPY[step.op], step.args) for at, step in steps if step.args]

    def rule(*operands: Value) -> Value:
        words, values = [word for operand in operands for word in flat(operand)], start[:]
        for at, number in inputs:
            word = words[number]
            values[at] = np.array([word], np.uint32) if word.__class__ is int else word
        for at, operation, arguments in work:
            values[at] = operation(*[values[k] for k in arguments])
        scalars = [x.item() if len(x := values[at]) == 1 else x for at in results]
        return scalars if len(scalars) > 1 else scalars[0]

    return rule
