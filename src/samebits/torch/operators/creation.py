"""New tensors, and other arrangements of the same elements."""

from collections.abc import Sequence
from typing import Any

import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import FLOAT32, INT64
from samebits.torch.operators.declaring import composite, made, operator, ruled
from samebits.torch.storage import DEVICE, Tensor, is_ours, tensor_on, type_of
from samebits.torch.tracing import blank, number, read, write

aten = torch.ops.aten


@composite("empty")
def _empty(shape: Sequence[int], **options: Any) -> Tensor:
    """Zeros, since every result is defined."""
    like = ruled(aten.empty.memory_format, [shape], options)
    return blank(like.dtype, like.shape, like.stride())


@composite("empty_strided")
def _empty_strided(shape: Sequence[int], strides: Sequence[int], **options: Any) -> Tensor:
    like = ruled(aten.empty_strided.default, [shape, strides], options)
    result = blank(like.dtype, like.shape, like.stride())
    result.has_gaps = True
    return result


@composite("_efficientzerotensor")
def _zeros(shape: Sequence[int], **options: Any) -> Tensor:
    return _empty(shape, **options)


@composite("fill_ zero_")
def _fill(x: Tensor, value: Any = 0) -> Tensor:
    if isinstance(value, torch.Tensor) and value.ndim:
        raise RuntimeError(f"fill_ takes a value with no dimensions, not one with {value.ndim}")
    once = [n if stride else min(n, 1) for n, stride in zip(x.shape, x.stride(), strict=True)]
    filling = read(value) if is_ours(value) else number(value, type_of(x.dtype))
    write(x.as_strided(once, x.stride()), filling)
    return x


@composite("clone")
def _clone(x: Tensor, **options: Any) -> Tensor:
    return made(ruled(aten.clone.default, [x], options), read(x))


@operator("arange", shaped=True)
def _arange(like: Tensor, *numbers: float, **options: Any) -> Array:
    """`start + step * i`, in integers if the two are whole."""
    start, _, step = (0, 0, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    whole = not like.is_floating_point() or all(isinstance(x, int) for x in (start, step))
    dtype = INT64 if whole else FLOAT32
    return number(start, dtype) + sb.arange(len(like), dtype=dtype) * number(step, dtype)


@composite("logspace")
def _logspace(start: Any, end: Any, count: int, base: float, **options: Any) -> Tensor:
    powers = base ** torch.linspace(start, end, count, device=DEVICE, dtype=torch.float32)
    return powers.to(options.get("dtype") or torch.get_default_dtype())


@composite("as_strided_scatter")
def _as_strided_scatter(x: Tensor, values: Tensor, *view: Any) -> Tensor:
    storage = x.untyped_storage().clone()
    result = tensor_on(storage, x.dtype, x.shape, x.stride(), x.storage_offset())
    result.as_strided(*view).copy_(values)
    return result


@operator("cat", shaped=True)
def _cat(like: Tensor, parts: Sequence[Array], axis: int) -> Array:
    dtype = type_of(like.dtype)
    kept = [cast(x, dtype) for x in parts if x.size]
    return sb.concat(kept, axis=axis) if kept else sb.zeros(0)


@operator("flip")
def _flip(x: Array, axes: Sequence[int]) -> Array:
    return sb.flip(x, axis=axes) if x.ndim else x


@operator("repeat")
def _repeat(x: Array, times: Sequence[int]) -> Array:
    return sb.tile(x, times)


operator("tril")(lambda x, diagonal: sb.tril(x, k=diagonal))
operator("triu")(lambda x, diagonal: sb.triu(x, k=diagonal))
