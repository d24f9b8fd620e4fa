"""The array, its operators, and the steps that every operation takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebits.arrays import devices, host
from samebits.arrays.base import Device
from samebits.arrays.host import FLOAT32
from samebits.errors import InputError
from samebits.reference import shapes
from samebits.reference.shapes import Shape

Operand: TypeAlias = ArrayLike  # An `Array` is one.

# While `record` runs, its device takes all the work, wherever the operands are.
capturing: ContextVar[Device | None] = ContextVar("capturing", default=None)


def _operator(name: str, *, reflected: bool = False) -> Callable[[Array, Operand], Array]:
    def method(self: Array, other: Operand) -> Array:
        return binary(name, other, self) if reflected else binary(name, self, other)

    return method


class Array:
    """An immutable, row-major array of float32, int32 or uint32 on a device. See `asarray`."""

    __slots__ = ("__weakref__", "_data", "_device", "_dtype", "_shape")

    # NumPy then hands `ndarray + Array` to this class, and never computes on it by its own rules.
    __array_ufunc__ = None

    def __init__(self, device: Device, data: Any, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._device, self._data, self._shape, self._dtype = device, data, shape, dtype

    @property
    def device(self) -> Device:
        return self._device

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def T(self) -> Array:
        """A copy with the axes reversed."""
        shape = self._shape
        if sum(size != 1 for size in shape) < 2 or 0 in shape:
            return self._viewed(shape[::-1])
        return compute("transpose", place([self]), shape[::-1], self._dtype)

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """The same words in another shape, without a copy. One size may be -1."""
        asked = shapes.sizes(shape[0] if len(shape) == 1 else shape, least=-1)
        known = math.prod(size for size in asked if size != -1)
        sizes = tuple(self.size // known if size == -1 and known else size for size in asked)
        if asked.count(-1) > 1 or -1 in sizes or math.prod(sizes) != self.size:
            raise InputError(f"an array of shape {self._shape} cannot be reshaped to {asked}")
        return self._viewed(sizes)

    def _viewed(self, shape: Shape) -> Array:
        return Array(self._device, self._data, shape, self._dtype)

    def __getitem__(self, index: int | slice | Operand) -> Array:
        """A copy of rows, chosen by an integer, a slice or an array of integers."""
        rows = _rows(len(self), index)
        (table,) = place([self])
        indices = store(rows.reshape(-1).astype(np.uint32), table.device)
        shape = shapes.take(self._shape, rows.shape)
        table = table._viewed((len(self), math.prod(self._shape[1:])))
        return compute("take", [table, indices], shape, self._dtype)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array of shape () has no rows")
        return self._shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)

    def __neg__(self) -> Array:
        return unary("negative", self)

    def __matmul__(self, other: Operand) -> Array:
        return product("matmul", self, other, FLOAT32)

    def __rmatmul__(self, other: Operand) -> Array:
        return product("matmul", other, self, FLOAT32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("an array cannot be read from its device without a copy")
        values = self._device._load(self) if self.size else np.empty(self._shape, self._dtype)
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
            raise InputError(f"an array of shape {self._shape} is not one number: use np.asarray")
        return np.asarray(self).item()

    def __repr__(self) -> str:
        return f"Array(shape={self._shape}, dtype={self._dtype}, device={self._device.name!r})"

    def __copy__(self) -> Array:
        return self

    def __deepcopy__(self, memo: object) -> Array:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("an array stays on its device: pickle np.asarray(x) instead")


def _rows(length: int, index: Any) -> NDArray[np.int64]:
    if isinstance(index, slice):
        return np.arange(*index.indices(length))
    rows = np.asarray(None if isinstance(index, tuple) else index)
    if rows.dtype.kind not in "iu" and rows.size:
        raise InputError(
            "only the first axis can be indexed, by an integer, a slice or an array of integers; "
            "for more, use .T, reshape or np.asarray"
        )
    if ((rows < -length) | (rows >= length)).any():
        raise IndexError(f"an index is outside the array's {length} rows")
    return np.asarray(rows.astype(np.int64) % max(length, 1))


def target(device: Device | str | None) -> Device:
    """The device that new work goes to."""
    if (recorder := capturing.get()) is not None:
        return recorder
    if isinstance(device, Device):
        return device
    return devices.device("auto" if device is None else device)


def store(values: NDArray[Any], device: Device) -> Array:
    device._admit(values.size)
    data = device._store(values) if values.size else None
    return Array(device, data, values.shape, values.dtype)


def move(x: Operand, device: Device, wanted: np.dtype[Any] | None = None) -> Array:
    if isinstance(x, Array) and x._device is device:
        return x
    return store(host.words(x, wanted), device)


def place(
    operands: Sequence[Operand], wanted: np.dtype[Any] | None = None, name: str = ""
) -> list[Array]:
    """The operands on one device: host data joins the arrays, which must already be together."""
    found = {x._device: None for x in operands if isinstance(x, Array)}
    if len(found) > 1 and capturing.get() is None:
        raise InputError(
            f"{name} has arrays on different devices, {' and '.join(map(repr, found))}: "
            "move one with asarray(x, device=...)"
        )
    device = target(next(iter(found), None))
    arrays = [move(x, device, wanted) for x in operands]
    if wanted is not None:
        shapes.require_type(name, wanted, *[x._dtype for x in arrays])
    return arrays


def compute(
    name: str,
    operands: Sequence[Array],
    shape: Shape,
    dtype: np.dtype[Any] = FLOAT32,
    device: Device | None = None,
    /,
    **options: Any,
) -> Array:
    """Runs an operation whose arguments have been placed and checked."""
    device = device or operands[0]._device
    if 0 in shape:
        return Array(device, None, shape, dtype)
    device._admit(math.prod(shape))
    if any(x._data is None for x in operands):
        # Only sums and products make something out of nothing, and it is +0.
        return store(np.broadcast_to(dtype.type(0), shape), device)
    return Array(device, device._compute(name, operands, options), shape, dtype)


def unary(name: str, x: Operand) -> Array:
    operands = place([x], FLOAT32, name)
    return compute(name, operands, operands[0]._shape)


def binary(name: str, a: Operand, b: Operand) -> Array:
    a, b = place([a, b], FLOAT32, name)
    return compute(name, [a, b], shapes.broadcast(name, a._shape, b._shape))


def product(name: str, a: Operand, b: Operand, dtype: np.dtype[Any]) -> Array:
    a, b = place([a, b], dtype, name)
    shape = shapes.stacked_matmul(a._shape, b._shape, name)
    a = a._viewed((math.prod(a._shape[:-1]), a._shape[-1]))
    b = b._viewed((b._shape[0], math.prod(b._shape[1:])))
    return compute(name, [a, b], shape, dtype)
