"""The distances between rows."""

import math

import torch

from samebits.torch.operators.declaring import composite
from samebits.torch.storage import DEVICE, Tensor


@composite("_cdist_forward")
def _distances(a: Tensor, b: Tensor, order: float, mode: int | None = None) -> Tensor:
    apart = a[..., :, None, :] - b[..., None, :, :]
    return torch.linalg.vector_norm(apart, order, -1) if apart.numel() else apart.sum(-1)


@composite("_cdist_backward")
def _distances_backward(
    grad: Tensor, a: Tensor, b: Tensor, order: float, lengths: Tensor
) -> Tensor:
    apart, lengths = a[..., :, None, :] - b[..., None, :, :], lengths[..., None]
    share = apart.abs() == lengths if order == math.inf else (apart.abs() / lengths) ** (order - 1)
    slopes = torch.where((apart == 0) | (order == 0), 0, apart.sign() * share)
    return (grad[..., None] * slopes).sum(-2)


def _pairs(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.triu_indices(len(x), len(x), 1, device="cpu").to(DEVICE))


@composite("_pdist_forward")
def _among(x: Tensor, order: float) -> Tensor:
    return _distances(x, x, order)[_pairs(x)]


@composite("_pdist_backward")
def _among_backward(grad: Tensor, x: Tensor, order: float, lengths: Tensor) -> Tensor:
    square = x.new_zeros(len(x), len(x)).index_put(_pairs(x), grad)
    return _distances_backward(square + square.T, x, x, order, _distances(x, x, order))
