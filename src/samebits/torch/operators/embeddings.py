"""Rows of a table by index, alone or in bags."""

from typing import Any

import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.torch.operators.declaring import composite, operator
from samebits.torch.operators.indexing import inside
from samebits.torch.storage import DEVICE, Tensor

aten = torch.ops.aten

_MEAN, _MAX = 1, 2


@operator("embedding")
def _embedding(weight: Array, index: Array, *options: Any) -> Array:
    return sb.take(weight, inside(index, len(weight)), axis=0)


@operator("embedding_dense_backward")
def _embedding_backward(
    grad: Array, index: Array, count: int, padding: int, by_frequency: bool
) -> Array:
    index, grad = index.reshape(index.size), grad.reshape(index.size, grad.shape[-1])
    if by_frequency:
        times = sb.scatter_add(sb.zeros(count), index, 1.0)
        grad = grad / sb.take(times, index)[:, None]
    index = index if padding < 0 else sb.where(sb.equal(index, padding), count, index)
    return sb.scatter_add(sb.zeros((count, grad.shape[1])), index, grad)


@composite("embedding_renorm_")
def _renorm(weight: Tensor, index: Tensor, most: float, order: float) -> Tensor:
    rows = weight[index.reshape(-1)]
    norms = rows.norm(order, 1, keepdim=True)
    weight[index.reshape(-1)] = torch.where(norms > most, rows * (most / (norms + 1e-7)), rows)
    return weight


@composite("_embedding_bag _embedding_bag_forward_only")
def _bags(
    weight: Tensor,
    index: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    factors: Tensor,
    has_end: bool,
    padding: int,
) -> tuple[Tensor, ...]:
    """What belongs in no bag goes in one more, which is dropped."""
    count, places = len(offsets) - has_end, torch.arange(len(index), device=DEVICE)
    owners = torch.searchsorted(offsets[:count].long(), places, right=True) - 1
    bags = owners.masked_fill(index == padding, count)
    rows = aten.embedding(weight, index)
    rows = rows if factors is None else rows * factors[:, None]
    sizes = bags.new_zeros(count + 1).index_add(0, bags, torch.ones_like(bags))[:count]
    result, winners = rows.new_zeros(count + 1, rows.shape[1]), sizes
    if mode == _MAX:
        result = result.index_reduce(0, bags, rows, "amax", include_self=False)
        ties = torch.where(rows == result[bags], places[:, None], len(index))
        first = bags.new_full(result.shape, len(index)).index_reduce(0, bags, ties, "amin")
        winners = torch.cat([index.long(), bags.new_zeros(1)])[first[:count]]
    else:
        result = result.index_add(0, bags, rows)
    result = result[:count] / sizes.clamp(min=1)[:, None] if mode == _MEAN else result[:count]
    return result, owners, sizes, winners


@composite("_embedding_bag_dense_backward")
def _bags_backward(
    grad: Tensor,
    index: Tensor,
    owners: Tensor,
    sizes: Tensor,
    winners: Tensor,
    count: int,
    by_frequency: bool,
    mode: int,
    factors: Tensor,
    padding: int,
) -> Tensor:
    if mode == _MAX:
        grad = grad * (sizes > 0)[:, None]
        return grad.new_zeros(count, grad.shape[1]).scatter_add(0, winners, grad)
    rows = (grad / sizes.clamp(min=1)[:, None] if mode == _MEAN else grad)[owners]
    rows = rows if factors is None else rows * factors[:, None]
    return aten.embedding_dense_backward(rows, index, count, padding, by_frequency)


@composite("_embedding_bag_backward")
def _any_bags_backward(grad: Tensor, index: Tensor, offsets: Tensor, *rest: Any) -> Any:
    is_sparse, rest = rest[-3], (*rest[:-3], *rest[-2:])
    return NotImplemented if is_sparse else _bags_backward(grad, index, *rest)


@composite("_embedding_bag_per_sample_weights_backward")
def _factors_backward(
    grad: Tensor, weight: Tensor, index: Tensor, _: Tensor, owners: Tensor, mode: int, padding: int
) -> Tensor:
    return (grad[owners] * weight[index]).sum(1).masked_fill(index == padding, 0)
