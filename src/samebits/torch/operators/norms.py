"""Softmax and the norms, with their gradients."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from samebits import nn
from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.torch.operators.declaring import composite, made, operand, operator, ruled
from samebits.torch.operators.reductions import axes_of, lifted, summed
from samebits.torch.storage import Tensor
from samebits.torch.tracing import tensor, write


def _unsafe(function: Callable[[Array, int], Array], x: Array, dim: int, _: bool) -> Array:
    """In torch, a row that is all -inf gives NaNs."""
    if not (x := lifted(x)).size:
        return x
    return sb.where(sb.max(x, dim, keepdims=True) > -math.inf, function(x, dim), math.nan)


operator("_softmax")(partial(_unsafe, nn.softmax))
operator("_log_softmax")(partial(_unsafe, nn.log_softmax))
operator("_safe_softmax")(lambda x, dim, _: nn.softmax(lifted(x), dim))


@operator("_softmax_backward_data")
def _softmax_backward(grad: Array, y: Array, dim: int, _: Any) -> Array:
    return y * (grad - summed(grad * y, axes_of(y, dim)))


@operator("_log_softmax_backward_data")
def _log_softmax_backward(grad: Array, y: Array, dim: int, _: Any) -> Array:
    return grad - nn.exp(y) * summed(grad, axes_of(y, dim))


@operator("native_layer_norm")
def _layer_norm(
    x: Array, shape: Sequence[int], weight: Array | None, bias: Array | None, eps: float
) -> Any:
    if eps < 0:
        return NotImplemented
    axes = range(-len(shape), 0)
    mean, variance = nn.moments(x, axes)
    return nn.layer_norm(x, weight, bias, eps, axis=axes), mean, 1 / sb.sqrt(variance + eps)


@operator("native_layer_norm_backward")
def _layer_norm_backward(
    grad: Array,
    x: Array,
    shape: Sequence[int],
    mean: Array,
    scale: Array,
    weight: Array | None,
    bias: Array | None,
    wanted: Sequence[bool],
) -> tuple[Array, Array, Array]:
    outer, inner = range(x.ndim - len(shape)), range(x.ndim - len(shape), x.ndim)
    normed, weighted = (x - mean) * scale, grad if weight is None else grad * weight
    level, tilt = (sb.mean(y, inner, keepdims=True) for y in (weighted, weighted * normed))
    of_input = (weighted - level - normed * tilt) * scale
    return of_input, summed(grad * normed, outer), summed(grad, outer)


def _by_channel(x: Array) -> Array:
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def _column(vector: Array) -> Array:
    return vector.reshape(vector.size, 1)


def _statistics(x: Array) -> tuple[Array, Array]:
    """From those of each image's own channel, which lies in one run."""
    if x.shape[2] == 1:
        return nn.moments(x, (0, 2), keepdims=True)
    means, variances = nn.moments(x, 2, keepdims=True)
    mean = sb.mean(means, 0, keepdims=True)
    return mean, sb.mean(variances + sb.square(means - mean), 0, keepdims=True)


@composite("native_batch_norm")
def _batch_norm(
    images: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_variance: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    for vector in (weight, bias, running_mean, running_variance):
        if vector is not None and vector.numel() != images.shape[1]:
            raise RuntimeError(f"batch_norm has {images.shape[1]} channels, not {vector.numel()}")
    x = _by_channel(operand(images))
    if training:
        mean, variance = (y.reshape(y.size) for y in _statistics(x))
        count = len(x) * x.shape[2]
        unbiased = variance * (count / (count - 1) if count > 1 else math.nan)
        for running, latest in ((running_mean, mean), (running_variance, unbiased)):
            if running is not None:
                write(running, momentum * latest + (1 - momentum) * operand(running))
    elif running_mean is None or running_variance is None:
        raise RuntimeError("batch_norm needs running_mean and running_var in evaluation mode")
    else:
        mean, variance = operand(running_mean), operand(running_variance)
    scale = 1 / sb.sqrt(variance + eps)
    y = (x - _column(mean)) * _column(scale if weight is None else scale * operand(weight))
    y = y if bias is None else y + _column(operand(bias))
    saved = (tensor(each if training else each[:0]) for each in (mean, scale))
    return made(ruled(torch.ops.aten.clone.default, [images], {}), y), *saved


@composite("_native_batch_norm_legit")
def _batch_norm_legit(x: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> Any:
    rest = (None, None, *rest)[-5:]  # One form has no running statistics.
    return _batch_norm(x, weight, bias, *rest)


@operator("native_batch_norm_backward")
def _batch_norm_backward(
    grad: Array,
    x: Array,
    weight: Array | None,
    running_mean: Array,
    running_variance: Array,
    mean: Array,
    scale: Array,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> tuple[Array, Array, Array]:
    if not training:
        mean, scale = running_mean, 1 / sb.sqrt(running_variance + eps)
    grad, x, mean, scale = _by_channel(grad), _by_channel(x), _column(mean), _column(scale)
    total, moment = summed(grad, (0, 2)), summed(grad * (x - mean), (0, 2))
    if training:
        count = float(len(x) * x.shape[2])
        # The distances are worked out again, which is quicker than to keep them.
        grad = grad - total / count - (x - mean) * (moment * scale * scale / count)
    return grad * (scale if weight is None else scale * _column(weight)), moment * scale, total


@composite("_weight_norm_interface_backward")
def _weight_norm_backward(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    return torch.ops.aten._weight_norm_differentiable_backward(grad.contiguous(), v, g, norms, dim)
