"""Draws from Philox. Each call has a stream of its own, and each element its place in that."""

from typing import Any

import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import FLOAT32, HALVES, INT64, RANGES
from samebits.torch import faults
from samebits.torch.generator import stream
from samebits.torch.operators.declaring import composite, operand, operator
from samebits.torch.storage import DEVICE, Tensor, is_ours, type_of
from samebits.torch.tracing import number, write

# How many whole numbers in a row each of the other types holds.
_WHOLE = {torch.bool: 2, torch.bfloat16: 2**8 + 1, torch.float16: 2**11 + 1}
_WHOLE[torch.float32] = 2**24 + 1


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def _fractions(x: Tensor) -> Array:
    """In [0, 1), with no more bits than its type has."""
    _require(x.is_floating_point(), f"this draws floats, not {x.dtype}")
    drawn, steps = sb.uniform(x.shape, **stream()), _WHOLE[x.dtype] - 1
    return sb.floor(drawn * steps) / steps if type_of(x.dtype) in HALVES else drawn


@composite("uniform_")
def _uniform(x: Tensor, low: float, high: float, **_: Any) -> Tensor:
    _require(low <= high, f"uniform_ expects a [from, to) range, but found from={low} > to={high}")
    first, last = number(low, FLOAT32), number(high, FLOAT32)
    values = first + _fractions(x) * (last - first)
    return write(x, sb.where(values < last, values, first))


@composite("normal_")
def _normal_in_place(x: Tensor, mean: float, std: float, **_: Any) -> Tensor:
    _require(x.is_floating_point(), f"normal_ draws floats, not {x.dtype}")
    _require(std >= 0, f"normal expects std >= 0.0, but found std {std}")
    return write(x, sb.normal(x.shape, **stream()) * std + mean)


@operator("normal", shaped=True)
def _normal(like: Tensor, mean: Any, std: Any, *shape: Any, **_: Any) -> Any:
    return sb.normal(like.shape, **stream()) * std + mean


@composite("bernoulli_")
def _bernoulli_in_place(x: Tensor, p: Any, **_: Any) -> Tensor:
    if is_ours(p):
        p = operand(p)
        faults.refuse("chance", ~((p >= 0) & (p <= 1)))
    else:
        p = float(p)
        _require(0 <= p <= 1, f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    return write(x, sb.bernoulli(x.shape, p, **stream()))


@composite("random_")
def _random(x: Tensor, *ends: int | None, **_: Any) -> Tensor:
    low, high = (0, *ends)[-2:] if ends else (0, None)
    if high is None:
        high = _WHOLE.get(x.dtype) or RANGES[type_of(x.dtype)][1] + 1
    assert low is not None
    _require(low < high, f"random_ expects 'from' to be less than 'to', not {low} and {high}")
    return write(x, sb.randint(x.shape, low, high, dtype=INT64, **stream()))


@composite("exponential_")
def _exponential(x: Tensor, rate: float, **_: Any) -> Tensor:
    """Never 0, since sampling divides by it."""
    _require(x.is_floating_point() and rate > 0, "exponential_ draws floats, with lambda > 0")
    drawn = sb.maximum(sb.uniform(x.shape, **stream()), 2.0**-25)
    return write(x, -sb.log1p(-drawn) / rate)


@operator("randperm")
def _randperm(count: int, **_: Any) -> Array:
    return sb.argsort(sb.randint(count, -(2**63), 2**63 - 1, dtype=INT64, **stream()))


@operator("native_dropout")
def _dropout(x: Array, p: float, training: bool | None) -> tuple[Array, Array]:
    if training is False:
        return x, sb.ones(x.shape, dtype=sb.bool)
    kept = sb.bernoulli(x.shape, 1 - p, **stream())
    return _dropped(x, kept, 1 / (1 - p) if p < 1 else 0.0), kept


@operator("native_dropout_backward")
def _dropped(x: Array, kept: Array, scale: float) -> Array:
    return x * cast(kept, FLOAT32) * scale


@composite("multinomial")
def _multinomial(chances: Tensor, count: int, replacement: bool, **_: Any) -> Tensor:
    _require(chances.ndim in (1, 2) and count > 0, "multinomial draws from a vector or a matrix")
    _require(replacement or count <= chances.shape[-1], "cannot draw so many without replacement")
    p = operand(chances)
    faults.refuse("chance", ~((p >= 0) & sb.isfinite(p)) | (sb.max(p, -1, keepdims=True) <= 0))
    if not replacement or count == 1:
        waits = torch.empty(chances.shape, device=DEVICE, dtype=torch.float32).exponential_()
        return (chances / waits).topk(count).indices
    totals = chances.float().cumsum(-1).cummax(-1).values
    drawn = torch.rand(*chances.shape[:-1], count, device=DEVICE, dtype=torch.float32)
    return torch.searchsorted(totals, (1 - drawn) * totals[..., -1:])
