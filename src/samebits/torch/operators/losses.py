"""The negative log-likelihood, which is the second half of the cross-entropy."""

import math

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import FLOAT32, INT32, INT64
from samebits.torch import faults
from samebits.torch.operators.declaring import operator

_NONE, _MEAN = 0, 1


def _arranged(x: Array, target: Array) -> tuple[Array, Array]:
    """As (samples, classes, places), and the targets with one class."""
    x = x if x.ndim > 1 else x[None]
    x = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return x, cast(target, INT64).reshape(len(x), 1, x.shape[2])


def _weights(target: Array, weight: Array | None, ignored: int) -> tuple[Array, Array]:
    counts = sb.not_equal(target, ignored)
    return counts, sb.where(counts, 1.0 if weight is None else sb.take(weight, target), 0.0)


@operator("nll_loss_forward nll_loss2d_forward")
def _nll(
    x: Array, target: Array, weight: Array | None, reduction: int, ignored: int
) -> tuple[Array, Array]:
    x, target = _arranged(x, target)
    counts, weights = _weights(target, weight, ignored)
    faults.refuse("target", counts & ((target < 0) | (target >= x.shape[1])))
    losses = sb.where(counts, -sb.take_along_axis(x, target, axis=1) * weights, 0.0)
    if reduction == _NONE:
        return losses, sb.zeros((), dtype=FLOAT32)
    total = sb.sum(weights)
    return sb.sum(losses) / total if reduction == _MEAN else sb.sum(losses), total


@operator("nll_loss_backward nll_loss2d_backward")
def _nll_backward(
    grad: Array,
    x: Array,
    target: Array,
    weight: Array | None,
    reduction: int,
    ignored: int,
    total: Array,
) -> Array:
    x, target = _arranged(x, target)
    counts, weights = _weights(target, weight, ignored)
    grad = grad.reshape(target.shape) if reduction == _NONE else grad.reshape(())
    each = sb.where(counts, -weights * (grad / total if reduction == _MEAN else grad), 0.0)
    classes = sb.arange(x.shape[1], dtype=INT32)[:, None]
    return sb.where(sb.equal(classes, cast(target, INT32)), each, 0.0)
