"""A tensor here is an ordinary `torch.Tensor`, whose storage names a value and has no memory.

So views and aliases are torch's own, and a write gives the storage a new value.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray

from samebits import dtypes
from samebits.dtypes import DType
from samebits.graph.layout import Layout, dense
from samebits.torch.recording import Value

Tensor: TypeAlias = Any

# Ours have a `value`, which is None if they are empty. While a call is traced, it is a node.
Storage: TypeAlias = Any

NAME = "samebits"
torch.utils.rename_privateuse1_backend(NAME)
DEVICE = torch.device(NAME, 0)

TYPES: dict[Any, DType] = {getattr(torch, name): dtype for dtype, name in dtypes.NAMES.items()}
TORCH_TYPES = {ours: theirs for theirs, ours in TYPES.items()}

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

# Programs tell storages apart by address. These are all different, and none can be mapped.
_FIRST_ADDRESS = 1 << 61
_address = 0


def of_torch(overload: Any) -> Any:
    """torch's own kernel, for an operator that only describes a tensor and touches no value."""
    kernel = torch.library.get_kernel(overload, "CPU").call_boxed
    return lambda *args, **kwargs: kernel(_CPU, *args, **kwargs)


_set = of_torch(torch.ops.aten.set_.source_Storage_storage_offset)


def storage_of(value: Any, size: int) -> Storage:
    global _address
    _address = (_address + size + -size % 64) % _FIRST_ADDRESS
    address = _FIRST_ADDRESS + _address - size - -size % 64 if size else 0
    storage = torch._C._construct_storage_from_data_pointer(address, DEVICE, size)
    storage.value = value
    return storage


def tensor_on(
    storage: Storage, dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int = 0
) -> Tensor:
    return _set(torch._C._acc.create_empty_tensor((0,), dtype), storage, offset, shape, strides)


def tensor_of(values: NDArray[Any]) -> Tensor:
    """It keeps the array, which must be row-major."""
    storage = storage_of(Value.of(values) if values.size else None, values.nbytes)
    return tensor_on(storage, TORCH_TYPES[values.dtype], values.shape, row_major(values.shape))


def row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape))]


def type_of(dtype: Any) -> DType:
    if dtype not in TYPES:
        raise NotImplementedError(
            f"samebits has no {dtype}: its types are {', '.join(dtypes.BY_NAME)}. "
            "Convert a tensor before it is moved, as with `.float()`"
        )
    return TYPES[dtype]


def is_ours(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.device == DEVICE


def layout_of(x: Tensor) -> Layout:
    shape = tuple(x.shape)
    return dense(shape) if 0 in shape else Layout.of(shape, x.stride(), x.storage_offset())


def order_of(x: Tensor) -> list[int]:
    """Its axes as they lie in memory, outermost first."""
    return sorted(range(x.ndim), key=lambda axis: -x.stride(axis))


def fills(x: Tensor) -> bool:
    """Whether it has each element of its storage once."""
    layout = layout_of(x).permuted(order_of(x))
    return layout == dense(layout.shape) and x.nbytes == x.untyped_storage().nbytes()


def value_of(storage: Storage, dtype: DType) -> Value:
    """Its bytes as that type. If that is not its own, they go through the host."""
    value: Value = storage.value
    if value.dtype == dtype:
        return value
    data = value.read(dense((value.size,))) if value.host is None else value.host
    data = data.view(dtypes.UINT8)
    retyped = Value.of(data[: len(data) - len(data) % dtype.itemsize].view(dtype))
    if value.host is not None and not len(data) % dtype.itemsize:
        storage.value = retyped
    return retyped
