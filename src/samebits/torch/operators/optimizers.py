"""The optimisers with `fused=True`, which transformers' `Trainer` asks for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from samebits.torch.operators.declaring import composite
from samebits.torch.storage import Tensor

# Their rate may change at every step, so the calls that they make are recorded one at a time.
STEPWISE = ("_fused_adam_", "_fused_adamw_", "_fused_sgd_")


def _adam(
    decoupled: bool,
    *lists: Sequence[Tensor],
    lr: Any,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor = None,
    found_inf: Tensor = None,
) -> Any:
    if grad_scale is not None or found_inf is not None:
        return NotImplemented
    *state, peaks, steps = lists
    for at, (weight, grad, mean, square) in enumerate(zip(*state, strict=True)):
        grad = -grad if maximize else grad
        if decoupled:
            weight.mul_(1 - lr * weight_decay)
        elif weight_decay:
            grad = grad + weight_decay * weight
        mean.lerp_(grad, 1 - beta1)
        square.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        used = peaks[at].clamp_min_(square) if amsgrad else square
        # 1 - beta^step, without the cancellation that float32 would suffer.
        first, second = (
            -(steps[at] * steps[at].new_full((), beta - 1).log1p()).expm1()
            for beta in (beta1, beta2)
        )
        weight.sub_(lr / first * mean / (used.sqrt() / second.sqrt() + eps))
    return None


composite("_fused_adam_")(partial(_adam, False))
composite("_fused_adamw_")(partial(_adam, True))


@composite("_fused_sgd_")
def _sgd(
    weights: Sequence[Tensor],
    grads: Sequence[Tensor],
    speeds: Sequence[Tensor],
    *,
    weight_decay: float,
    momentum: float,
    lr: Any,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor = None,
    found_inf: Tensor = None,
) -> Any:
    if grad_scale is not None or found_inf is not None:
        return NotImplemented
    for at, (weight, grad) in enumerate(zip(weights, grads, strict=True)):
        grad = -grad if maximize else grad
        grad = grad + weight_decay * weight if weight_decay else grad
        if momentum:
            speed = grad if is_first_step else momentum * speeds[at] + (1 - dampening) * grad
            speeds[at].copy_(speed)
            grad = grad + momentum * speed if nesterov else speed
        weight.sub_(lr * grad)
    return None
