"""The softmax and the norms."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.arrays.views import axis_of
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.onnx.declaring import Flag, operator
from samebits.onnx.operators import reductions
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.shapes import flatten


def _hardmax(x: Array, axis: int) -> Array:
    places = counting(x.shape[axis], axis_of(axis, x.ndim), x.ndim)
    return sb.equal(sb.argmax(x, axis, keepdims=True), places).astype(FLOAT32) if x.size else x


def log_softmax(x: Array, axis: int) -> Array:
    """The greatest entry is left out of the sum, so its result is accurate however near to 0."""
    if not x.size:
        return x
    below = x - sb.max(x, axis, keepdims=True)
    top = sb.equal(below, 0)
    ties = sb.sum(top.astype(FLOAT32), axis, keepdims=True) - 1
    return below - sb.log1p(sb.sum(sb.where(top, 0, nn.exp(below)), axis, keepdims=True) + ties)


def _along_an_axis(name: str, function: Callable[[Array, int], Array]) -> None:
    @operator(name)
    def of_all_axes_from(x: Array, *, axis: int = 1) -> Array:
        return function(flatten(x, axis=axis), 1).reshape(x.shape)

    @operator(name, since=13)
    def of_one_axis(x: Array, *, axis: int = -1) -> Array:
        return function(x, axis)


_along_an_axis("Softmax", nn.softmax)
_along_an_axis("LogSoftmax", log_softmax)
_along_an_axis("Hardmax", _hardmax)


def _axes_from(axis: int, x: Array) -> range:
    return range(axis_of(axis, x.ndim), x.ndim)


def _scaled(norm: Callable[..., Array], x: Array, axes: range, *vectors: Array) -> Array:
    """A scale or a bias may differ from row to row, which the norm's own cannot."""
    if all(vector.ndim <= len(axes) for vector in vectors):
        return norm(x, *vectors)
    return sum(vectors[1:], norm(x) * vectors[0])


@operator("LayerNormalization")
def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    output_count: int,
) -> tuple[Array, ...]:
    axes, vectors = _axes_from(axis, x), [scale] if bias is None else [scale, bias]
    y = _scaled(partial(nn.layer_norm, eps=epsilon, axis=axes), x, axes, *vectors)
    if output_count == 1:
        return (y,)
    mean, variance = nn.moments(x, axes, keepdims=True)
    return y, mean, 1 / sb.sqrt(variance + epsilon)


@operator("RMSNormalization")
def rms_normalization(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Array:
    axes = _axes_from(axis, x)
    return _scaled(partial(nn.rms_norm, eps=epsilon, axis=axes), x, axes, scale)


@operator("InstanceNormalization")
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5) -> Array:
    return nn.instance_norm(x, scale, bias, epsilon)


@operator("GroupNormalization")
def group_normalization_18(
    x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = 1e-5
) -> Array:
    """Here each group has a scale and a bias, and not each channel."""
    scale, bias = (sb.repeat(vector, x.shape[1] // len(vector)) for vector in (scale, bias))
    return nn.group_norm(x, num_groups, scale, bias, epsilon)


@operator("GroupNormalization", since=21)
def group_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Array:
    return nn.group_norm(x, num_groups, scale, bias, epsilon)


@operator("BatchNormalization")
def batch_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: Flag = 1,
    training_mode: Flag = 0,
    output_count: int,
) -> tuple[Array, ...]:
    if not training_mode and output_count > 1:
        raise InputError("its statistics are outputs only with training_mode, from the opset 14")
    rows = x if spatial and x.ndim > 1 else flatten(x)
    scale, bias, *statistics = (v.reshape(-1) for v in (scale, bias, mean, variance))
    running = []
    if training_mode:
        own = nn.moments(rows, [0, *range(2, rows.ndim)])
        kept = sb.asarray(momentum)
        running = [old * kept + new * (1 - kept) for old, new in zip(statistics, own, strict=True)]
        statistics = list(own)
    mean, variance = statistics
    return nn.batch_norm(rows, mean, variance, scale, bias, epsilon).reshape(x.shape), *running


@operator("MeanVarianceNormalization")
def mean_variance_normalization(
    x: Array, *, axes: tuple[int, ...] = (0, 2, 3), epsilon: float = 1e-9
) -> Array:
    mean, variance = nn.moments(x, axes or range(x.ndim), keepdims=True)
    return (x - mean) / (sb.sqrt(variance) + epsilon)


@operator("LpNormalization")
def lp_normalization(x: Array, *, axis: int = -1, p: Literal[1, 2] = 2) -> Array:
    norm = (reductions.l1 if p == 1 else reductions.l2)(x, (axis,))
    return sb.where(sb.equal(norm, 0), 0, x / norm)


@operator("LRN")
def lrn(
    x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Array:
    channels = x.shape[1]
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    squares = sb.pad(sb.moveaxis(x * x, 1, -1), [*[(0, 0)] * (x.ndim - 1), (before, after)])
    near = sb.take(squares, counting(channels, 0, 2) + counting(before + 1 + after, 1, 2), axis=-1)
    return x / (bias + sb.asarray(alpha) / size * sb.moveaxis(sb.sum(near, -1), -1, 1)) ** beta
