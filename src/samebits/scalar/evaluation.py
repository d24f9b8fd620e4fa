"""Scalar functions in NumPy, one operation at a time: their definition."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.reference.shapes import Shape
from samebits.reference.words import Words, canonical, require_ieee
from samebits.scalar.function import Function
from samebits.scalar.terms import Step

Operation = Callable[..., NDArray[Any]]

# The elements of one pass over the steps, few enough for their values to stay in a core's cache.
_BLOCK = 1 << 14


def _signed(x: Words) -> NDArray[np.int32]:
    return x.view(np.int32)


def _on_floats(operation: Operation) -> Operation:
    def on_words(*words: Words) -> NDArray[Any]:
        result = operation(*[x.view(np.float32) for x in words])
        if result.dtype == np.float32:
            result = canonical(result)
        return result if result.dtype == np.bool_ else result.view(np.uint32)

    return on_words


def _leading_zeros(x: Words) -> Words:
    return np.asarray(32 - np.frexp(x.astype(np.float64))[1], np.uint32)


IN_NUMPY: Mapping[str, Operation] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "quotient": lambda a, b: a // np.maximum(b, 1),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shift_left": lambda a, b: a << (b & 31),
    "shift_right": lambda a, b: a >> (b & 31),
    "shift_right_signed": lambda a, b: (_signed(a) >> _signed(b & 31)).view(np.uint32),
    "leading_zeros": _leading_zeros,
    "equal": np.equal,
    "less": np.less,
    "less_signed": lambda a, b: _signed(a) < _signed(b),
    "both": np.logical_and,
    "either": np.logical_or,
    "not": np.logical_not,
    "select": np.where,
    "f_add": _on_floats(np.add),
    "f_subtract": _on_floats(np.subtract),
    "f_multiply": _on_floats(np.multiply),
    "f_divide": _on_floats(np.divide),
    "f_negate": _on_floats(np.negative),
    "f_sqrt": _on_floats(np.sqrt),
    "f_equal": _on_floats(np.equal),
    "f_less": _on_floats(np.less),
    "f_floor": _on_floats(np.floor),
    "f_to_int": _on_floats(lambda x: x.astype(np.int32)),
    "f_from_int": lambda x: _signed(x).astype(np.float32).view(np.uint32),
}


def evaluate(
    function: Function,
    shape: Shape,
    operands: Sequence[NDArray[Any]],
    literals: Sequence[int] = (),
    operation_of: Callable[[Step], Operation] = lambda step: IN_NUMPY[step.op],
) -> list[NDArray[Any]]:
    """The function at each index of `shape`, to which the operands broadcast."""
    if function.has_floats:
        require_ieee()
    size = math.prod(shape)
    inputs = [word for x in operands for word in _words(np.broadcast_to(x, shape).reshape(-1))]
    results = [np.empty(size, dtype) for dtype in function.outputs]
    outputs = [word for x in results for word in _words(x)]
    with np.errstate(all="ignore"):
        for start in range(0, size, _BLOCK):
            span = slice(start, min(start + _BLOCK, size))
            values: list[NDArray[Any]] = []
            for step in function.steps:
                if step.args:
                    value = operation_of(step)(*[values[arg] for arg in step.args])
                elif step.op == "input":
                    value = inputs[step.number][span].astype(np.uint32, copy=False)
                elif step.op == "position":
                    value = np.arange(span.start, span.stop, dtype=np.uint32)
                else:
                    number = literals[step.number] if step.op == "literal" else step.number
                    value = np.array([number], np.uint32)
                values.append(value)
            for output, place in zip(outputs, function.results, strict=True):
                output[span] = values[place]
    return [x.reshape(shape) for x in results]


def _words(x: NDArray[Any]) -> list[NDArray[Any]]:
    """A vector's elements as unsigned integers, the low half first if they are two words."""
    dtype: DType = np.dtype(f"<u{min(x.itemsize, 4)}")
    return list(x[:, None].view(dtype).T)
