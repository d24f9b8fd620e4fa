"""The array, its operators, and the steps that every operation takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebits.arrays import host, indexing, promotion
from samebits.dtypes import FLOAT32, HALVES, DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Primitive, Ref, node_of
from samebits.graph.tracing import COPY
from samebits.ops.linalg import MATMUL
from samebits.ops.scalar import arithmetic, comparing
from samebits.ops.scalar.casting import astype
from samebits.ops.scalar.declaring import Elementwise
from samebits.reference import shapes
from samebits.reference.shapes import Shape
from samebits.runtime import choosing
from samebits.runtime.device import Data, Device
from samebits.runtime.tracing import TracingDevice, tracing

Operand: TypeAlias = ArrayLike  # An `Array` is one.
Where: TypeAlias = Device | str | None


def _operator(primitive: Elementwise) -> Callable[[Array, Operand], Array]:
    return lambda self, other: apply(primitive, promoted(primitive, [self, other]))


def _reflected(primitive: Elementwise) -> Callable[[Array, Operand], Array]:
    return lambda self, other: apply(primitive, promoted(primitive, [other, self]))


class Array:
    """An immutable array of float32, int32 or uint32 on a device. See `asarray`."""

    # An empty array has no data.
    __slots__ = ("__weakref__", "_data", "_device", "_dtype", "_layout")

    # NumPy then hands `ndarray + Array` to this class, and never computes on it by its own rules.
    __array_ufunc__ = None

    def __init__(self, device: Device, data: Data, layout: Layout, dtype: DType) -> None:
        self._device, self._data, self._layout, self._dtype = device, data, layout, dtype

    @property
    def device(self) -> Device:
        return self._device

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return math.prod(self._layout.shape)

    @property
    def T(self) -> Array:
        """The axes reversed."""
        return self._viewed(self._layout.permuted(range(len(self.shape))[::-1]))

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """The same elements in another shape. One size may be -1."""
        asked = shapes.sizes(shape[0] if len(shape) == 1 else shape, least=-1)
        known = math.prod(size for size in asked if size != -1)
        sizes = tuple(self.size // known if size == -1 and known else size for size in asked)
        if asked.count(-1) > 1 or -1 in sizes or math.prod(sizes) != self.size:
            raise InputError(
                f"an array of shape {self._layout.shape} cannot be reshaped to {asked}"
            )
        layout = self._layout.reshaped(sizes) if self.size else dense(sizes)
        return self._viewed(layout) if layout else self._apply(COPY).reshape(sizes)

    def _viewed(self, layout: Layout) -> Array:
        if 0 in layout.shape:
            return Array(self._device, None, dense(layout.shape), self._dtype)
        return Array(self._device, self._data, layout, self._dtype)

    def _sliced(self, axis: int, part: slice) -> Array:
        return self._viewed(self._layout.sliced(axis, part))

    def _apply(self, primitive: Primitive, *others: Operand, **options: Any) -> Array:
        return apply(primitive, place([self, *others]), **options)

    def __getitem__(self, index: int | slice | Operand) -> Array:
        """Rows, chosen by an integer, a slice or an array of integers."""
        return indexing.picked(self, index)

    def __len__(self) -> int:
        if not self._layout.shape:
            raise TypeError("an array of shape () has no rows")
        return self._layout.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    __add__, __radd__ = _operator(arithmetic.add), _reflected(arithmetic.add)
    __sub__, __rsub__ = _operator(arithmetic.subtract), _reflected(arithmetic.subtract)
    __mul__, __rmul__ = _operator(arithmetic.multiply), _reflected(arithmetic.multiply)
    __truediv__, __rtruediv__ = _operator(arithmetic.divide), _reflected(arithmetic.divide)
    __lt__, __le__ = _operator(comparing.less), _operator(comparing.less_equal)
    __gt__, __ge__ = _operator(comparing.greater), _operator(comparing.greater_equal)

    def __neg__(self) -> Array:
        return apply(arithmetic.negative, promoted(arithmetic.negative, [self]))

    def __matmul__(self, other: Operand) -> Array:
        return product(MATMUL, self, other, FLOAT32)

    def __rmatmul__(self, other: Operand) -> Array:
        return product(MATMUL, other, self, FLOAT32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("an array cannot be read from its device without a copy")
        values = (
            self._device._load(self) if self.size else np.empty(self._layout.shape, self._dtype)
        )
        return values if dtype is None else values.astype(dtype, copy=False)

    def __eq__(self, other: object) -> Any:
        """Reads the array back and compares as NumPy does. `digest` compares bits."""
        return np.asarray(self) == np.asarray(other)

    def __ne__(self, other: object) -> Any:
        return np.asarray(self) != np.asarray(other)

    def __float__(self) -> float:
        return float(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __bool__(self) -> bool:
        return bool(self._item())

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec else str(self)

    def _item(self) -> Any:
        if self.size != 1:
            raise InputError(
                f"an array of shape {self._layout.shape} is not one number: use np.asarray"
            )
        return np.asarray(self).item()

    def __repr__(self) -> str:
        return (
            f"Array(shape={self._layout.shape}, dtype={self._dtype}, device={self._device.name!r})"
        )

    def __copy__(self) -> Array:
        return self

    def __deepcopy__(self, memo: object) -> Array:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("an array stays on its device: pickle np.asarray(x) instead")


def target(device: Device | str | None) -> Device:
    """The device that new work goes to. While a function is traced, the trace takes all of it."""
    if trace := tracing.get():
        return trace.asked_for(device)
    if isinstance(device, Device):
        return device
    return choosing.device("auto" if device is None else device)


def store(values: NDArray[Any], device: Device, *, shared: bool = True) -> Array:
    device._admit(values.size, values.dtype)
    data = device._store(values, shared=shared) if values.size else None
    return Array(device, data, dense(values.shape), values.dtype)


def move(x: Operand, device: Device, wanted: DType | None = None) -> Array:
    if isinstance(x, Array):
        if x._device is device:
            return x
        if isinstance(device, TracingDevice) and x._data is not None:
            return Array(device, *device.adopt(x, x._device), x._dtype)
    return store(host.words(x, wanted), device)


def place(operands: Sequence[Operand], wanted: DType | None = None) -> list[Array]:
    """The operands on one device: host data joins the arrays, which must already be together.

    Numbers and lists take the `wanted` type, if they can. If that is float32, so do the halves.
    """
    device = _meeting(operands)
    placed = [move(x, device, wanted) for x in operands]
    if wanted is FLOAT32:
        return [cast(x, FLOAT32) if x._dtype in HALVES else x for x in placed]
    return placed


def promoted(primitive: Elementwise, operands: Sequence[Operand]) -> list[Array]:
    """The operands on one device, in types that the primitive takes."""
    kinds = tuple([x._dtype if isinstance(x, Array) else host.kind_of(x) for x in operands])
    device = _meeting(operands)
    return [
        cast(move(x, device, dtype), dtype)
        for x, dtype in zip(operands, promotion.signature(primitive, kinds), strict=True)
    ]


def cast(x: Array, dtype: DType) -> Array:
    return x if x._dtype == dtype else apply(astype, [x], dtype=dtype)


def _meeting(operands: Sequence[Operand]) -> Device:
    found = {x._device: None for x in operands if isinstance(x, Array)}
    return tracing.get() or (one_of(found) if found else target(None))


def one_of(devices: Collection[Device]) -> Device:
    if len(devices) > 1:
        raise InputError(
            f"the arrays are on different devices, {' and '.join(map(repr, devices))}: "
            "move one with asarray(x, device=...)"
        )
    return next(iter(devices))


def apply(
    primitive: Primitive, operands: Sequence[Array], device: Device | None = None, /, **options: Any
) -> Array:
    """Runs a primitive on operands that have been placed. Options are plain and hashable values."""
    device = device or operands[0]._device
    if not operands or [x for x in operands if x._data is None]:
        *_, shape, dtype = node_of(
            primitive, [Ref(0, x._layout, x._dtype) for x in operands], options
        )
        if operands or 0 in shape:
            # Only sums and products make something out of nothing, and it is +0.
            return store(np.broadcast_to(np.zeros((), dtype), shape), device)
    return Array(device, *device._apply(primitive, operands, options))


def product(primitive: Primitive, a: Operand, b: Operand, dtype: DType) -> Array:
    a, b = place([a, b], dtype)
    if a.ndim == b.ndim == 2:
        return apply(primitive, [a, b])
    shape = shapes.stacked_matmul(a.shape, b.shape, primitive.name)
    a, b = (
        a.reshape(math.prod(a.shape[:-1]), a.shape[-1]),
        b.reshape(len(b), math.prod(b.shape[1:])),
    )
    return apply(primitive, [a, b]).reshape(shape)
