"""Gradients that torch has no decomposition for, by autograd on the forward one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table

from samebits.torch.operators.declaring import composite
from samebits.torch.storage import Tensor

aten = torch.ops.aten


def _gradients(forward: Any, grad: Tensor, inputs: Sequence[Tensor], *rest: Any) -> Any:
    """A kernel runs below autograd, which is switched on again here, on this thread."""
    keys, guard = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with (
        guard(keys.AutogradFunctionality, False),
        guard(keys.ADInplaceOrView, False),
        torch.enable_grad(),
        torch.autograd.set_multithreading_enabled(False),
    ):
        inputs = [x.detach().requires_grad_() for x in inputs]
        result = decomposition_table[forward](*inputs, *rest)
        result = result[0] if isinstance(result, tuple) else result
        return torch.autograd.grad(result, inputs, grad.view(result.shape), materialize_grads=True)


@composite("grid_sampler_2d_backward")
def _sampled_backward(grad: Tensor, x: Tensor, grid: Tensor, *options: Any) -> Any:
    return _gradients(aten.grid_sampler_2d.default, grad, [x, grid], *options[:-1])


@composite("multi_margin_loss_backward")
def _margin_backward(grad: Tensor, x: Tensor, *rest: Any) -> Tensor:
    return _gradients(aten.multi_margin_loss.default, grad, [x], *rest)[0]


@composite("multilabel_margin_loss_backward")
def _labels_backward(grad: Tensor, x: Tensor, *rest: Any) -> Tensor:
    return _gradients(aten.multilabel_margin_loss_forward.default, grad, [x], *rest[:-1])[0]
