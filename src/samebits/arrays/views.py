"""Other arrangements of an array that move no data."""

import itertools
from collections.abc import Iterable, Sequence
from functools import partial, reduce

from samebits.arrays.array import Array, Operand, place
from samebits.errors import InputError
from samebits.reference import shapes

Axes = int | Sequence[int]


def placed(x: Operand) -> Array:
    return place([x])[0]


def axis_of(axis: int, rank: int) -> int:
    """An axis, counted from the first."""
    if not rank:
        raise InputError("an array of shape () has no axis")
    return shapes.whole(f"an axis of an array that has {rank}", axis, -rank, rank - 1) % rank


def axes_of(axes: Axes, rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in several(axes)]
    if len(set(found)) < len(found):
        raise InputError(f"the axes {axes} name one twice")
    return found


def several(given: Axes) -> list[int]:
    return list(given) if isinstance(given, Iterable) else [given]


def reshape(x: Operand, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    """The same elements in another shape. One size may be -1.

    Arrays never change, so `copy` matters only when it is False: a copy is then refused.
    """
    x = placed(x)
    result = x.reshape(shape)
    if copy is False and result._data is not x._data:
        raise InputError(f"this view of shape {x.shape} takes a copy to reshape to {result.shape}")
    return result


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    """The array whose axis `i` is the axis `axes[i]` of `x`."""
    x = placed(x)
    if len(order := axes_of(axes, x.ndim)) != x.ndim:
        raise InputError(f"the axes {axes} are not all those of the shape {x.shape}")
    return x._viewed(x._layout.permuted(order))


def matrix_transpose(x: Operand, /) -> Array:
    """The last two axes swapped."""
    x = placed(x)
    if x.ndim < 2:
        raise InputError(f"matrix_transpose needs at least two axes, not the shape {x.shape}")
    return moveaxis(x, -1, -2)


def moveaxis(x: Operand, source: Axes, destination: Axes, /) -> Array:
    """Some axes in other places. The rest keep their order."""
    x = placed(x)
    moved, places = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    if len(moved) != len(places):
        raise InputError(f"moveaxis cannot move the axes {source} to {destination}")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for at, axis in sorted(zip(places, moved, strict=True)):
        order.insert(at, axis)
    return permute_dims(x, order)


def expand_dims(x: Operand, /, axis: Axes = 0) -> Array:
    """The array with new axes of size 1, at these places of the result."""
    x = placed(x)
    rank, sizes = x.ndim + len(several(axis)), iter(x.shape)
    new = axes_of(axis, rank)
    return x.reshape([1 if at in new else next(sizes) for at in range(rank)])


def squeeze(x: Operand, /, axis: Axes) -> Array:
    """The array without these axes, each of which has the size 1."""
    x = placed(x)
    gone = axes_of(axis, x.ndim)
    if any(x.shape[at] != 1 for at in gone):
        raise InputError(f"squeeze removes axes of size 1, not {axis} of the shape {x.shape}")
    return x.reshape([n for at, n in enumerate(x.shape) if at not in gone])


def broadcast_to(x: Operand, /, shape: int | Sequence[int]) -> Array:
    """The array repeated to fill a shape, by NumPy's rules."""
    x, shape = placed(x), shapes.sizes(shape)
    pairs = zip(x.shape[::-1], shape[::-1], strict=False)
    if x.ndim > len(shape) or any(n not in (1, wanted) for n, wanted in pairs):
        raise InputError(f"an array of shape {x.shape} cannot be broadcast to {shape}")
    return x._viewed(x._layout.broadcast(shape))


def broadcast_shapes(*given: Sequence[int]) -> shapes.Shape:
    """The shape that arrays of these shapes have together."""
    return reduce(partial(shapes.broadcast, "NumPy's rule"), map(tuple, given), ())


def broadcast_arrays(*arrays: Operand) -> list[Array]:
    """The arrays, each repeated to fill the shape that they have together."""
    each = place(arrays)
    shape = broadcast_shapes(*[x.shape for x in each])
    return [broadcast_to(x, shape) for x in each]


def flip(x: Operand, /, *, axis: Axes | None = None) -> Array:
    """The elements in reverse order along these axes, by default all."""
    x = placed(x)
    for at in range(x.ndim) if axis is None else axes_of(axis, x.ndim):
        x = x._sliced(at, slice(None, None, -1))
    return x


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The array at each place of an axis, without that axis."""
    return tuple(moveaxis(x, axis, 0))


def split(x: Operand, sections: int | Sequence[int], /, axis: int = 0) -> list[Array]:
    """The array in so many equal parts, or else cut before each of a list of places."""
    x = placed(x)
    length = x.shape[axis := axis_of(axis, x.ndim)]
    if isinstance(sections, Iterable):
        cuts = [shapes.whole("each place to split at", at, -(2**63)) for at in sections]
    elif length % shapes.whole("the number of parts", sections, 1):
        raise InputError(f"an axis of {length} cannot be split into {sections} equal parts")
    else:
        cuts = [length // sections * part for part in range(1, sections)]
    return [x._sliced(axis, slice(*ends)) for ends in itertools.pairwise([0, *cuts, length])]
