"""Fourier transforms and windows. A complex value is a last axis of two."""

import math
from decimal import ROUND_HALF_EVEN, Context, Decimal, localcontext

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.arrays.views import axis_of
from samebits.dtypes import FLOAT32, INT64, DType
from samebits.errors import InputError
from samebits.onnx.declaring import Flag, number, operator
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.products import matmul
from samebits.onnx.operators.windows import Sliding, taps
from samebits.reference import shapes

# A longer transform is split in two, if its length has a factor.
_LONGEST_WHOLE = 64
_LONGEST, _MOST_MEL_BINS = 2**24, 4096


def _turns(steps: Array, length: int) -> tuple[Array, Array]:
    """The cosine and sine of so many steps round a circle. Quarter turns are taken in integers."""
    at = counting(length, 0, 1)
    quarters = (8 * at + length) // (2 * length)
    angle = (4 * at - quarters * length).astype(FLOAT32) * (math.pi / 2 / length)
    odd = sb.equal(quarters & 1, 1)
    cos, sin = sb.cos(angle), sb.sin(angle)
    sign = 1 - (quarters & 2).astype(FLOAT32)
    cos, sin = sign * sb.where(odd, -sin, cos), sign * sb.where(odd, cos, sin)
    return sb.take(cos, steps % length), sb.take(sin, steps % length)


def _transform(x: Array) -> Array:
    """Of (..., length, 1 or 2): one product with a table, or else Cooley and Tukey's two steps."""
    *batch, length, parts = x.shape
    rows = max(n for n in range(1, math.isqrt(length) + 1) if not length % n)
    if length <= _LONGEST_WHOLE or rows == 1:
        cos, sin = _turns(counting(length, 0, 2) * counting(length, 1, 2), length)
        table = [sb.stack(pair, axis=-1) for pair in ((cos, -sin), (sin, cos))[:parts]]
        matrix = sb.stack(table, axis=1).reshape(length * parts, length * 2)
        return matmul(x.reshape(math.prod(batch), length * parts), matrix).reshape(
            *batch, length, 2
        )
    columns = length // rows
    real, imaginary = sb.unstack(
        _transform(sb.moveaxis(x.reshape(*batch, rows, columns, parts), -3, -2)), axis=-1
    )
    cos, sin = _turns(counting(columns, 0, 2) * counting(rows, 1, 2), length)
    turned = sb.stack(
        [(real * cos + imaginary * sin).mT, (imaginary * cos - real * sin).mT], axis=-1
    )
    return sb.moveaxis(_transform(turned), -3, -2).reshape(*batch, length, 2)


def _fitted(x: Array, length: int, parts: int) -> Array:
    x = x[..., :length, :]
    more = (0, length - x.shape[-2]), (0, parts - x.shape[-1])
    return sb.pad(x, [*[(0, 0)] * (x.ndim - 2), *more]) if any(map(any, more)) else x


def _fourier(x: Array, given: Array | None, axis: int, inverse: Flag, onesided: Flag) -> Array:
    if x.ndim < 2 or x.shape[-1] not in (1, 2) or axis_of(axis, x.ndim) == x.ndim - 1:
        raise InputError(f"it cannot transform the axis {axis} of (..., 1 or 2), given {x.shape}")
    x = sb.moveaxis(x, axis, -2)
    usual = 2 * (x.shape[-2] - 1) if inverse and onesided else x.shape[-2]
    length = shapes.whole("its length", usual if given is None else number(given), 1, _LONGEST)
    if not inverse:
        y = _transform(_fitted(x, length, x.shape[-1]))
        return sb.moveaxis(y[..., : length // 2 + 1, :] if onesided else y, -2, axis)
    if onesided:
        x = _fitted(x, length // 2 + 1, 2)
        mirrored = sb.flip(x[..., 1 : (length + 1) // 2, :], axis=-2) * sb.asarray([1.0, -1.0])
        x = sb.concat([x, mirrored], axis=-2)
    # Exchanging the two parts, before and after, turns the other way.
    y = sb.flip(_transform(sb.flip(_fitted(x, length, 2), axis=-1)), axis=-1) / length
    return sb.moveaxis(y[..., :1] if onesided else y, -2, axis)


@operator("DFT")
def dft_17(
    x: Array, length: Array | None = None, *, axis: int = 1, inverse: Flag = 0, onesided: Flag = 0
) -> Array:
    return _fourier(x, length, axis, inverse, onesided)


@operator("DFT", since=20)
def dft(
    x: Array,
    length: Array | None = None,
    axis: Array | None = None,
    *,
    inverse: Flag = 0,
    onesided: Flag = 0,
) -> Array:
    return _fourier(x, length, -2 if axis is None else number(axis), inverse, onesided)


@operator("STFT")
def stft(
    x: Array,
    step: Array,
    window: Array | None = None,
    length: Array | None = None,
    *,
    onesided: Flag = 1,
) -> Array:
    x = x if x.ndim > 2 else x[..., None]
    width = number(length) if length is not None else x.shape[1] if window is None else len(window)
    sizes = shapes.whole("its frame's length", width, 1), shapes.whole("its step", number(step), 1)
    frames = sb.permute_dims(
        taps(x.mT, Sliding(sizes[:1], sizes[1:], ((0, 0),), (1,))), (0, 3, 2, 1)
    )
    return _fourier(frames if window is None else frames * window[:, None], None, -2, 0, onesided)


def _cosines(size: Array, periodic: Flag, dtype: DType, first: float, *others: float) -> Array:
    """`first`, plus each other factor times the cosine of one more turn along the window."""
    count = shapes.whole("its size", number(size), 0, _LONGEST)
    period, at = max(count if periodic else count - 1, 1), counting(count, 0, 1)
    waves = (by * _turns(at * turns, period)[0] for turns, by in enumerate(others, 1))
    return sum(waves, sb.asarray(first)).astype(dtype)


@operator("HannWindow")
def hann(size: Array, *, periodic: Flag = 1, output_datatype: DType = FLOAT32) -> Array:
    return _cosines(size, periodic, output_datatype, 0.5, -0.5)


@operator("BlackmanWindow")
def blackman(size: Array, *, periodic: Flag = 1, output_datatype: DType = FLOAT32) -> Array:
    return _cosines(size, periodic, output_datatype, 0.42, -0.5, 0.08)


@operator("HammingWindow")
def hamming_17(size: Array, *, periodic: Flag = 1, output_datatype: DType = FLOAT32) -> Array:
    return _cosines(size, periodic, output_datatype, 25 / 46, -21 / 46)


@operator("HammingWindow", since=29)
def hamming(
    size: Array,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    periodic: Flag = 1,
    output_datatype: DType = FLOAT32,
) -> Array:
    return _cosines(size, periodic, output_datatype, alpha, -beta)


@operator("MelWeightMatrix")
def mel_weights(
    bins: Array,
    length: Array,
    rate: Array,
    lowest: Array,
    highest: Array,
    *,
    output_datatype: DType = FLOAT32,
) -> Array:
    """The triangles' corners are worked in decimal arithmetic, which is the same on every host."""
    count, points = shapes.whole("its bins", number(bins), 1, _MOST_MEL_BINS) + 2, number(length)
    hertz = number(lowest), number(highest)
    if not 0 <= hertz[0] <= hertz[1] <= shapes.whole("its rate", number(rate), 1):
        raise InputError(f"its edges {hertz} must rise, from 0 to its rate")
    with localcontext(Context(40, ROUND_HALF_EVEN)):
        first, last = (700 + Decimal(edge) for edge in hertz)
        step = (last / first).ln() / count
        edges = [first * (at * step).exp() - 700 for at in range(count)]
        corners = sb.asarray([int((points + 1) * f / number(rate)) for f in edges], dtype=INT64)
    at = counting(points // 2 + 1, 0, 2).astype(FLOAT32)
    low, top, high = (
        corners[part].astype(FLOAT32) for part in (slice(-2), slice(1, -1), slice(2, None))
    )
    sides = sb.where(at < top, (at - low) / (top - low), (high - at) / (high - top))
    weights = sb.where(sb.equal(at, top), 1, sb.where((at > low) & (at < high), sides, 0))
    return weights.astype(output_datatype)
