"""The same bits in another form."""

from typing import Literal

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array, apply
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT64, NAMES, UINT8, UINT32, DType
from samebits.errors import InputError
from samebits.onnx.declaring import number, operator
from samebits.ops.scalar.casting import float_of_word, word_of_float
from samebits.reference import shapes


@operator("BitCast", packed=True)
def bit_cast(x: Array, *, to: DType) -> Array:
    if x.dtype == to:
        return x
    if x.dtype.itemsize != to.itemsize or to in (BOOL, *HALVES):
        raise InputError(f"the bits of {NAMES[x.dtype]} cannot be read as {NAMES[to]}")
    if to == FLOAT32:
        return apply(float_of_word, [x.astype(UINT32)])
    return (apply(word_of_float, [x]) if x.dtype == FLOAT32 else x).astype(to)


def _code(bits: int, radix: int, group: int) -> tuple[int, int, int]:
    """The radix of a digit, the digits of a group, and the bits of a group."""
    if bool(bits) == bool(radix or group):
        raise InputError("it needs either bits, or a radix and a group_size")
    radix, group = (2 ** shapes.whole("its bits", bits, 1, 8), 1) if bits else (radix, group)
    count = shapes.whole("its radix", radix, 2, 256) ** shapes.whole("its group_size", group, 1, 62)
    return (
        radix,
        group,
        (shapes.whole("its radix to its group_size", count, 2, 2**63 - 1) - 1).bit_length(),
    )


def _powers(radix: int, count: int) -> Array:
    return sb.asarray([radix**at for at in range(count)], dtype=INT64)


def _numbers(digits: Array, radix: int, each: int) -> Array:
    """A number from each so many digits of the last axis, the lowest first."""
    *rows, count = digits.shape
    whole = sb.pad(digits, [*[(0, 0)] * len(rows), (0, -count % each)])
    return sb.sum(whole.reshape(*rows, -(-count // each), each) * _powers(radix, each), -1)


def _digits(numbers: Array, radix: int, each: int) -> Array:
    digits = numbers[..., None] // _powers(radix, each) % radix
    return digits.reshape(*numbers.shape[:-1], numbers.shape[-1] * each)


@operator("Pack")
def pack(
    x: Array,
    *,
    axis: int = -1,
    bits: int = 0,
    radix: int = 0,
    group_size: int = 0,
    output_type: Literal[2, 12] = 2,
) -> Array:
    (radix, group, width), dtype = (
        _code(bits, radix, group_size),
        UINT8 if output_type == 2 else UINT32,
    )
    groups = _numbers(sb.moveaxis(x, axis, -1).astype(INT64), radix, group)
    words = _numbers(_digits(groups, 2, width), 2, 8 * dtype.itemsize)
    return sb.moveaxis(words.astype(dtype), -1, axis)


@operator("Unpack")
def unpack(
    x: Array, count: Array, *, axis: int = -1, bits: int = 0, radix: int = 0, group_size: int = 0
) -> Array:
    radix, group, width = _code(bits, radix, group_size)
    codes, word = shapes.whole("its count", number(count)), 8 * x.dtype.itemsize
    used = -(-codes // group) * width
    if x.dtype not in (UINT8, UINT32) or x.shape[axis] != -(-used // word):
        raise InputError(f"{codes} codes are not {x.shape[axis]} words of {NAMES[x.dtype]}")
    stream = _digits(sb.moveaxis(x, axis, -1).astype(INT64), 2, word)[..., :used]
    digits = _digits(_numbers(stream, 2, width), radix, group)[..., :codes]
    return sb.moveaxis(digits.astype(UINT8), -1, axis)
