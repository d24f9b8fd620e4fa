"""Softmax and the norms. docs/nn-rows.md defines each to the bit."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from samebits.arrays.array import Array, Operand, apply, place, store
from samebits.arrays.compiling import compile, remembered
from samebits.arrays.elementwise import sqrt
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.ops.folding import MOMENTS, NORM, SOFTMAX
from samebits.reference import shapes
from samebits.reference.shapes import Shape
from samebits.reference.words import NAN

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "log_softmax",
    "moments",
    "rms_norm",
    "softmax",
]

Axes = int | Sequence[int]


@remembered
def softmax(x: Operand, axis: Axes = -1) -> Array:
    """`exp(x) / sum(exp(x))` over an axis. An entry of -inf gives +0, even if all are -inf."""
    (x,) = place([x], FLOAT32)
    return _along(x, _axes("softmax", x, axis), lambda rows: apply(SOFTMAX, [rows], log=False))


@remembered
def log_softmax(x: Operand, axis: Axes = -1) -> Array:
    """`x - log(sum(exp(x)))` over an axis. An entry of -inf gives -inf, even if all are -inf."""
    (x,) = place([x], FLOAT32)
    return _along(x, _axes("log_softmax", x, axis), lambda rows: apply(SOFTMAX, [rows], log=True))


@remembered
def layer_norm(
    x: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    axis: Axes | None = None,
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`.

    It works over `axis`, or else over as many last axes as the weight or the bias has, or else
    over the last. With `axis`, they must broadcast to those axes' shape.
    """
    return _norm("layer_norm", x, weight, bias, eps, axis, centred=True)


@remembered
def rms_norm(
    x: Operand, weight: Operand | None = None, eps: float = 1e-5, *, axis: Axes | None = None
) -> Array:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the axes that `layer_norm` would take."""
    return _norm("rms_norm", x, weight, None, eps, axis, centred=False)


@remembered
def moments(
    x: Operand, axis: Axes = -1, *, keepdims: bool = False, centred: bool = True
) -> tuple[Array, Array]:
    """The mean and the variance that `layer_norm` uses. The variance divides by the count.

    Unless `centred`, they are 0 and the mean square, which `rms_norm` uses.
    """
    (x,) = place([x], FLOAT32)
    axes = _axes("moments", x, axis)
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at not in axes]
    both = apply(MOMENTS, [_as_rows(x, axes)[0]], centred=bool(centred))
    if not x.size:
        both = store(np.full(both.shape, NAN), x.device)
    mean, variance = (both._sliced(1, slice(at, at + 1)).reshape(shape) for at in (0, 1))
    return mean, variance


@remembered
def group_norm(
    x: Operand,
    groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Array:
    """`layer_norm` of each group of channels of (N, C, ...). Each channel has a weight and bias."""
    x, (weight, bias) = _by_channel("group_norm", x, weight=weight, bias=bias)
    if x.shape[1] % shapes.whole("groups", groups, 1):
        raise InputError(f"group_norm cannot split {x.shape[1]} channels into {groups} groups")
    rows = x.reshape(len(x) * groups, math.prod(x.shape[1:]) // groups)
    normed = layer_norm(rows, eps=eps).reshape(x.shape)
    return normed if weight is None and bias is None else _affine(normed, weight, bias)


def instance_norm(
    x: Operand, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-5
) -> Array:
    """`group_norm` with a group for each channel."""
    x, _ = _by_channel("instance_norm", x, weight=weight, bias=bias)
    return group_norm(x, x.shape[1] or 1, weight, bias, eps)


@remembered
def batch_norm(
    x: Operand,
    mean: Operand,
    variance: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, for each channel of (N, C, ...).

    A batch of images has its own statistics in `moments(x, (0, 2, 3))`.
    """
    if mean is None or variance is None:
        raise InputError("batch_norm needs a mean and a variance: `moments` gives a batch's own")
    given = {"mean": mean, "variance": variance, "weight": weight, "bias": bias}
    x, vectors = _by_channel("batch_norm", x, **given)
    return _standardised(x, vectors, _eps(eps))


@compile
def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@compile
def _standardised(x: Array, vectors: Sequence[Any], eps: float) -> Array:
    mean, variance, weight, bias = vectors
    return _affine((x - mean) * (1.0 / sqrt(variance + eps)), weight, bias)


def _eps(eps: float) -> float:
    shapes.finite("eps", eps, 0)
    return float(eps) + 0.0


def _placed(x: Operand, *others: Operand | None) -> tuple[Array, list[Array | None]]:
    arrays = place([x, *[other for other in others if other is not None]], FLOAT32)
    rest = iter(arrays[1:])
    return arrays[0], [None if other is None else next(rest) for other in others]


def _by_channel(name: str, x: Operand, **given: Operand | None) -> tuple[Array, list[Array | None]]:
    """The vectors, in shapes that broadcast along the channels."""
    x, vectors = _placed(x, *given.values())
    if x.ndim < 2:
        raise InputError(f"{name} needs a shape (N, C, ...), not {x.shape}")
    for role, vector in zip(given, vectors, strict=True):
        if vector is not None and vector.shape != x.shape[1:2]:
            raise InputError(
                f"{name} of {x.shape} needs a {role} of shape {x.shape[1:2]}, not {vector.shape}"
            )
    shape = (x.shape[1], *[1] * (x.ndim - 2))
    return x, [None if vector is None else vector.reshape(shape) for vector in vectors]


def _norm(
    name: str,
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    eps: float,
    axis: Axes | None,
    centred: bool,
) -> Array:
    x, placed = _placed(x, weight, bias)
    given = [vector for vector in placed if vector is not None]
    rank = min(max([1, *[vector.ndim for vector in given]]), x.ndim or 1)
    axes = _axes(name, x, range(-rank, 0) if axis is None else axis)
    shape = tuple(x.shape[at] for at in axes)
    for vector in given:
        fits = all(n in (1, m) for n, m in zip(vector.shape[::-1], shape[::-1], strict=False))
        if vector.shape != shape and (axis is None or vector.ndim > len(shape) or not fits):
            raise InputError(
                f"{name} of {x.shape} needs a weight or bias of shape {shape}, not {vector.shape}"
            )
    vectors = [v._viewed(v._layout.broadcast(shape)).reshape(math.prod(shape)) for v in given]
    options = {"centred": centred, "biased": bias is not None, "eps": _eps(eps)}
    return _along(x, axes, lambda rows: apply(NORM, [rows, *vectors], None, **options))


def _axes(name: str, x: Array, axis: Axes) -> Shape:
    """In rising order."""
    if not x.ndim:
        raise InputError(f"{name} works over an axis, and an array of shape () has none")
    given = list(axis) if np.iterable(axis) else [axis]
    role = f"an axis of {name} over the shape {x.shape}"
    axes = sorted({shapes.whole(role, at, -x.ndim, x.ndim - 1) % x.ndim for at in given})
    if len(axes) < len(given):
        raise InputError(f"{name} is given an axis twice, in {axis}")
    return tuple(axes)


def _as_rows(x: Array, axes: Shape) -> tuple[Array, list[int]]:
    """A matrix with those axes in each row, and the order of all the axes in it."""
    others = [at for at in range(x.ndim) if at not in axes]
    sizes = [math.prod(x.shape[at] for at in part) for part in (others, axes)]
    order = [*others, *axes]
    return x._viewed(x._layout.permuted(order)).reshape(sizes), order


def _along(x: Array, axes: Shape, function: Callable[[Array], Array]) -> Array:
    rows, order = _as_rows(x, axes)
    moved = function(rows).reshape([x.shape[at] for at in order])
    return moved._viewed(moved._layout.permuted([order.index(at) for at in range(x.ndim)]))
