"""Runs one call on tensors that have no values, to find out what it computes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from samebits.arrays.array import Array, apply, cast, store
from samebits.arrays.creation import arange, zeros
from samebits.arrays.gathering import pasted, take
from samebits.arrays.views import broadcast_to, permute_dims
from samebits.dtypes import FLOAT32, HALVES, UINT32, DType
from samebits.graph.layout import dense
from samebits.graph.tracing import COPY
from samebits.runtime.tracing import TracingDevice, tracing
from samebits.torch import storage as stored
from samebits.torch.storage import Storage, Tensor, storage_of, tensor_on, type_of


class NeedsValues(Exception):
    """The call that is being traced reads a value, so it must be made a step at a time."""


class AnyFloat(float):
    """Stands for every float but 1, in an operator that does nothing with it but `number`."""


class CallTrace(TracingDevice):
    """`storages` stand for those of the arguments, and then for the `borrowed` tensors'.

    `sliced` has the inputs that were made before this stretch, and are read from some way in.
    `any_float` is the very data of the constant that an `AnyFloat` became.
    """

    def __init__(self) -> None:
        super().__init__()
        self.storages: list[Storage] = []
        self.sliced: set[int] = set()
        self.any_float: bytes | None = None
        self.borrowed: dict[int, tuple[Tensor, Tensor]] = {}

    def stand_in(self, size: int, dtype: DType) -> Storage:
        node = self.tracer.view(dense((size,)), dtype).node
        self.storages.append(storage_of(node, size * dtype.itemsize))
        return self.storages[-1]

    def borrow(self, x: Tensor) -> Tensor:
        """Stands for a vector of the device's own, which is no argument."""
        if id(x) not in self.borrowed:
            storage = self.stand_in(len(x), type_of(x.dtype))
            self.borrowed[id(x)] = x, tensor_on(storage, x.dtype, x.shape, x.stride())
        return self.borrowed[id(x)][1]


def current() -> CallTrace:
    trace = tracing.get()
    assert isinstance(trace, CallTrace)
    return trace


def number(value: Any, dtype: DType) -> Array:
    """A Python number, or a tensor of one on the host, as C would cast it."""
    if dtype in HALVES:
        return cast(number(value, FLOAT32), dtype)
    value = value.item() if isinstance(value, torch.Tensor) else value
    if isinstance(value, complex):
        type_of(torch.complex64)
    with np.errstate(all="ignore"):
        result = store(np.array(value).astype(dtype), trace := current())
    if isinstance(value, AnyFloat):
        assert dtype == FLOAT32
        trace.any_float = dict(trace.tracer.nodes[result._data].options)["data"]
    return result


def read(x: Tensor) -> Array:
    trace, dtype = current(), type_of(x.dtype)
    if not stored.is_ours(x):
        return number(x, dtype)
    node = x.untyped_storage().value if x.numel() else None
    if node is not None and trace.tracer.nodes[node].dtype != dtype:
        raise NeedsValues
    layout = stored.layout_of(x)
    if node in trace.sliced:
        (first, end), size = layout.reach, trace.tracer.nodes[node].size
        if first and 4 * (end - first) <= size < 2**32:
            # Where it starts is then a number, so each batch of a data set has the same graph.
            places = arange(end - first, dtype=UINT32) + number(first, UINT32)
            part = take(Array(trace, node, dense((size,)), dtype), places)
            return part._viewed(layout._replace(offset=0))
    return Array(trace, node, layout, dtype)


def write(x: Tensor, values: Array) -> Tensor:
    """Casts and broadcasts the values, and leaves the rest of the storage as it is."""
    if not x.numel():
        return x
    storage, view = x.untyped_storage(), stored.layout_of(x)
    values = broadcast_to(cast(values, type_of(x.dtype)), view.shape)
    if stored.fills(x):
        values = permute_dims(values, stored.order_of(x))
    elif view.may_overlap:
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    else:
        size = storage.nbytes() // x.itemsize
        values = pasted(read(tensor_on(storage, x.dtype, (size,), (1,))), view, values)
    storage.value = whole(values)
    return x


def whole(values: Array) -> int:
    """A node that has just these elements, in order."""
    if not current().tracer.nodes[values._data].is_all_of(values._layout):
        values = apply(COPY, [values])
    return int(values._data)


def blank(dtype: Any, shape: Sequence[int], strides: Sequence[int] | None = None) -> Tensor:
    """A new tensor of zeros, by default row-major."""
    strides = stored.row_major(shape) if strides is None else strides
    reach = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    size, ours = 0 if 0 in shape else reach, type_of(dtype)
    storage = storage_of(whole(zeros(size, dtype=ours)) if size else None, size * ours.itemsize)
    return tensor_on(storage, dtype, shape, strides)


def tensor(values: Array) -> Tensor:
    return write(blank(stored.TORCH_TYPES[values.dtype], values.shape), values)
