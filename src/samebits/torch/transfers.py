"""Values on their way to and from the host, and the calls that give a tensor another storage."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from samebits.arrays.array import store
from samebits.dtypes import UINT8
from samebits.runtime.tracing import tracing
from samebits.torch import drawn, faults
from samebits.torch import storage as stored
from samebits.torch.calls import recorded
from samebits.torch.recording import Value, backend, recorder
from samebits.torch.storage import NAME, Storage, Tensor, is_ours, storage_of, type_of
from samebits.torch.tracing import NeedsValues, current, number, read, tensor, write

# An upload of so many elements, after so many calls, is taken for the next batch of a loop.
_BATCH_ELEMENTS, _BATCH_CALLS = 16, 32

# An upload of this size goes to the device at once, which saves a copy.
_LARGE_BYTES = 1 << 20

aten = torch.ops.aten


def to_numpy(x: Tensor) -> NDArray[Any]:
    """A row-major copy of a tensor's values, from any device."""
    dtype = type_of(x.dtype)
    if not x.numel():
        return np.empty(x.shape, dtype)
    if not is_ours(x):
        values = np.empty(x.shape, dtype)
        _as_tensor(values).copy_(x.detach())
        return values
    if tracing.get():
        raise NeedsValues
    with recorder.lock:
        values = stored.value_of(x.untyped_storage(), dtype).read(stored.layout_of(x))
        faults.report()
    return values


def _as_tensor(values: NDArray[Any]) -> Tensor:
    data = torch.from_numpy(values.reshape(-1).view(UINT8))
    return data.view(stored.TORCH_TYPES[values.dtype]).view(values.shape)


def from_numpy(values: NDArray[Any]) -> Tensor:
    """It keeps the array, which must be row-major."""
    return tensor(store(values, current())) if tracing.get() else stored.tensor_of(values)


@recorded
def _copy(source: Tensor, target: Tensor) -> None:
    is_array = is_ours(source)
    write(target, read(source) if is_array else number(source, type_of(target.dtype)))


def copy_from(source: Any, target: Tensor, non_blocking: bool = False) -> Tensor:
    if not is_ours(target):
        return target.copy_(_as_tensor(to_numpy(source))) if source.numel() else target
    is_upload = isinstance(source, torch.Tensor) and not is_ours(source)
    if is_upload:
        # A type that the device lacks is narrowed on the host, which rounds in one way everywhere.
        source = _uploaded(source if source.dtype in stored.TYPES else source.to(target.dtype))
    if is_ours(source) and _is_whole(source, target):
        target.untyped_storage().value = source.untyped_storage().value
    else:
        _copy(source, target)
    is_batch = is_upload and source.numel() >= _BATCH_ELEMENTS and recorder.calls >= _BATCH_CALLS
    if is_batch and not tracing.get():
        recorder.flush()
    return target


def _is_whole(*pair: Tensor) -> bool:
    """Whether a copy between them is one of a whole storage, whatever type that has."""
    first, second = ((x.dtype, x.shape, x.stride(), x.untyped_storage().nbytes()) for x in pair)
    return first == second and all(map(stored.fills, pair))


def _uploaded(x: Tensor) -> Tensor:
    if tracing.get() or not x.numel():
        return from_numpy(to_numpy(x))
    if x.nbytes < _LARGE_BYTES or not x.is_cpu:
        result = from_numpy(to_numpy(x))
    else:
        data = x.detach().resolve_neg().contiguous().view(-1).view(torch.uint8).numpy()
        result = from_numpy(data.view(type_of(x.dtype)).reshape(x.shape))
        with recorder.lock:
            result.untyped_storage().value.on(backend())
    result.untyped_storage().value.drawn = drawn.is_drawn(x)
    return result


def item(x: Tensor) -> Any:
    if not x.numel():
        raise RuntimeError("a Tensor with 0 elements cannot be converted to Scalar")
    return _as_tensor(to_numpy(x.as_strided((), ()))).item()


def restored(storage: Any, location: str) -> Storage | None:
    """A storage that `torch.load` has read, if it belongs here."""
    if location.partition(":")[0] != NAME:
        return None
    data = to_numpy(torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage.cpu()))
    return storage_of(Value.of(data) if data.size else None, data.size)


def resize(x: Tensor, shape: Sequence[int], *, memory_format: Any = None) -> Tensor:
    """If its storage is too small it takes a new one, which its other views do not follow."""
    if tuple(shape) == x.shape and memory_format is None:
        return x
    model = torch.empty(shape, dtype=x.dtype, device="meta", memory_format=memory_format)
    storage, offset = x.untyped_storage(), x.storage_offset()
    size, needed = storage.nbytes() // x.itemsize, offset + model.numel()
    if model.numel() and needed > size:
        larger = x.new_empty(needed)
        larger[:size] = stored.tensor_on(storage, x.dtype, (size,), (1,))
        storage = larger.untyped_storage()
    return _set(x, storage, offset, shape, model.stride())


_set = stored.of_torch(aten.set_.source_Storage_storage_offset)
_converted = stored.of_torch(aten._to_copy.default)

# What touches no value, or only moves values, and so is not traced.
KERNELS = {
    **{
        overload: stored.of_torch(overload)
        for overload in (
            aten.as_strided.default,
            aten.view.default,
            aten._reshape_alias.default,
            aten.unfold.default,
            aten.set_.source_Storage,
            aten.set_.source_Storage_storage_offset,
            aten.set_.source_Tensor,
            aten.is_set_to.default,
        )
    },
    aten.set_.default: lambda x: _set(x, storage_of(None, 0), 0, (0,), (1,)),
    aten.resize_.default: resize,
    aten._copy_from.default: copy_from,
    aten._local_scalar_dense.default: item,
    aten.record_stream.default: lambda x, stream: None,
    aten._to_copy.default: lambda x, non_blocking=False, **options: _converted(x, **options),
}
