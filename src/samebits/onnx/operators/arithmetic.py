"""Operators on each element."""

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.onnx.declaring import operator


@operator("Add")
def add(a: Array, b: Array) -> Array:
    return sb.add(a, b)


@operator("Less")
def less(a: Array, b: Array) -> Array:
    return sb.less(a, b)
