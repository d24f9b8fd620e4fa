"""Losses."""

from typing import Literal

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import INT64
from samebits.onnx.declaring import operator
from samebits.onnx.operators.rows import log_softmax

Reduction = Literal["none", "sum", "mean"]


@operator("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    x: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Array:
    weights = sb.ones(target.shape) if weight is None else sb.take(weight, target)
    losses = -sb.take_along_axis(x, target[:, None], axis=1)[:, 0] * weights
    if ignore_index is not None:
        ignored = sb.equal(target.astype(INT64), ignore_index)
        losses, weights = sb.where(ignored, 0, losses), sb.where(ignored, 0, weights)
    if reduction == "none":
        return losses
    return sb.sum(losses) / sb.sum(weights) if reduction == "mean" else sb.sum(losses)


@operator("SoftmaxCrossEntropyLoss")
def cross_entropy(
    scores: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> tuple[Array, ...]:
    x = log_softmax(scores, 1)
    return negative_log_likelihood(
        x, target, weight, ignore_index=ignore_index, reduction=reduction
    ), x
