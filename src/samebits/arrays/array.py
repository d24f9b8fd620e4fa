"""The array, its operators, and the steps that every operation takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebits.arrays import exchange, host, indexing, leaving, promotion
from samebits.dtypes import FLOAT32, HALVES, NAMES, RANGES, DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Primitive, Ref, node_of
from samebits.graph.tracing import COPY
from samebits.ops.linalg import MATMUL
from samebits.ops.scalar import arithmetic, comparing, dividing, logic, parts, powers
from samebits.ops.scalar.casting import astype
from samebits.ops.scalar.declaring import Elementwise
from samebits.reference import shapes
from samebits.reference.shapes import Shape
from samebits.runtime import choosing
from samebits.runtime.device import Data, Device
from samebits.runtime.tracing import TracingDevice, tracing

Operand: TypeAlias = ArrayLike  # An `Array` is one.
Where: TypeAlias = Device | str | None


def _unary(primitive: Elementwise) -> Callable[[Array], Array]:
    return lambda self: apply(primitive, promoted(primitive, [self]))


def _operator(primitive: Elementwise) -> Callable[[Array, Operand], Array]:
    alike = {first for first, second in primitive.types if first == second}

    def method(self: Array, other: Operand) -> Array:
        if (
            isinstance(other, Array)
            and other._dtype is self._dtype in alike
            and other._device is self._device
            and not tracing.get()
        ):
            return apply(primitive, (self, other))  # The usual call, which needs nothing done.
        return apply(primitive, promoted(primitive, [self, other]))

    return method


def _reflected(primitive: Elementwise) -> Callable[[Array, Operand], Array]:
    return lambda self, other: apply(primitive, promoted(primitive, [other, self]))


class Array:
    """An immutable array on a device. See `asarray`."""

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

    @property
    def mT(self) -> Array:
        """The last two axes exchanged."""
        if (rank := len(self.shape)) < 2:
            raise InputError(f"mT needs two axes, and the array has the shape {self.shape}")
        return self._viewed(self._layout.permuted([*range(rank - 2), rank - 1, rank - 2]))

    def astype(self, dtype: Any, *, copy: bool = True) -> Array:
        """The values in another type. See `sb.astype`."""
        return cast(place([self])[0], host.dtype_of(dtype))

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Array:
        """The array on that device. A copy goes through the host."""
        if stream is not None:
            raise InputError("a device has no streams to choose from")
        return move(self, target(device))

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

    def __getitem__(self, index: Any) -> Array:
        """What NumPy picks with this index. See docs/indexing.md."""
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
    __floordiv__ = _operator(dividing.floor_divide)
    __rfloordiv__ = _reflected(dividing.floor_divide)
    __mod__, __rmod__ = _operator(dividing.remainder), _reflected(dividing.remainder)
    __pow__, __rpow__ = _operator(powers.pow), _reflected(powers.pow)
    __and__, __rand__ = _operator(logic.bitwise_and), _reflected(logic.bitwise_and)
    __or__, __ror__ = _operator(logic.bitwise_or), _reflected(logic.bitwise_or)
    __xor__, __rxor__ = _operator(logic.bitwise_xor), _reflected(logic.bitwise_xor)
    __lshift__ = _operator(logic.bitwise_left_shift)
    __rlshift__ = _reflected(logic.bitwise_left_shift)
    __rshift__ = _operator(logic.bitwise_right_shift)
    __rrshift__ = _reflected(logic.bitwise_right_shift)
    __neg__, __abs__ = _unary(arithmetic.negative), _unary(parts.absolute)
    __invert__ = _unary(logic.bitwise_invert)

    def __pos__(self) -> Array:
        return promoted(arithmetic.negative, [self])[0]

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
        if dtype is None or dtype == self._dtype:
            return values
        return host.from_bfloat16(values).astype(dtype, copy=False)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return leaving.in_numpy(function, args, kwargs, Array)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy on the host, for another library to keep."""
        if copy is False or dl_device not in (None, exchange.HOST):
            raise BufferError("an array leaves its device only as a copy on the host")
        return exchange.exported(np.asarray(self), stream=stream, max_version=max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exchange.HOST

    def __eq__(self, other: object) -> Any:
        """Reads the array back and compares as NumPy does. `sb.equal` stays on the device."""
        return _numbers(self) == _numbers(other)

    def __ne__(self, other: object) -> Any:
        return _numbers(self) != _numbers(other)

    def __index__(self) -> int:
        if self.ndim or self._dtype not in RANGES:
            raise TypeError(f"only an integer array of shape () is an index, not {self!r}")
        return int(self)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def tolist(self) -> Any:
        """Reads the array back, as nested lists of Python's numbers."""
        return _numbers(self).tolist()

    def item(self) -> Any:
        """Reads back the array's one value, as a Python number."""
        if self.size != 1:
            raise InputError(
                f"an array of shape {self._layout.shape} is not one number: use np.asarray"
            )
        return _numbers(self).item()

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={NAMES[self._dtype]}, device={self.device.name!r})"

    def __copy__(self) -> Array:
        return self

    def __deepcopy__(self, memo: object) -> Array:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("an array stays on its device: pickle np.asarray(x) instead")


def _numbers(x: object) -> NDArray[Any]:
    return host.from_bfloat16(np.asarray(x))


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
    device, placed = _meeting(operands), []
    for x, dtype in zip(operands, promotion.signature(primitive, kinds), strict=False):
        if not isinstance(x, Array) or x._device is not device:
            x = move(x, device, dtype)
        placed.append(x if x._dtype is dtype else cast(x, dtype))
    return placed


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
    if primitive is MATMUL and b.ndim > 2:
        raise InputError(
            f"matmul needs shapes (..., K) and (K, N) or (K,), not {a.shape} and {b.shape}: "
            'for a stack on the right, use sb.matmul(a, b, order="blocked")'
        )
    shape = shapes.stacked_matmul(a.shape, b.shape, primitive.name)
    a, b = (
        a.reshape(math.prod(a.shape[:-1]), a.shape[-1]),
        b.reshape(len(b), math.prod(b.shape[1:])),
    )
    return apply(primitive, [a, b]).reshape(shape)
