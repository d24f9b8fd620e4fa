"""What each operation accepts, for every device: shapes and arguments in, the output's shape out.

Whatever is refused raises `InputError`.
"""

import math
import operator
from collections.abc import Set
from numbers import Real
from typing import Any

import numpy as np

from samebits.errors import InputError
from samebits.reference.words import to_f32

Shape = tuple[int, ...]

ORDERS = ("tree", "chain", "butterfly")
MOST_AXES = 32
LONGEST_ROW = 2**24
LAST_POSITION = 2**17


def require_type(name: str, wanted: str | np.dtype[Any], *dtypes: np.dtype[Any]) -> None:
    for dtype in dtypes:
        if dtype != wanted:
            raise InputError(
                f"{name} takes {wanted} arrays, not {dtype}, and converts nothing silently: "
                f"cast with sb.astype(x, sb.{wanted})"
            )


def require_axes(count: int) -> None:
    if count > MOST_AXES:
        raise InputError(f"an array has at most {MOST_AXES} axes")


def whole(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """`value` as a Python integer, if it is one and in range."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise InputError(f"{name} must be an integer, not {value!r}")
    if value < least or (most is not None and value > most):
        limits = f"at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} must be {limits}, not {value}")
    return operator.index(value)


def finite(name: str, value: Any, least: float) -> np.float32:
    """`value` rounded to f32, if that is finite and `value` is at least `least`."""
    if isinstance(value, (float, Real, np.floating)) and not isinstance(value, bool):
        rounded = to_f32(value if isinstance(value, int) else float(value))
        if math.isfinite(rounded) and not value < least:
            return rounded
    raise InputError(f"{name} must be a finite float32 of at least {least:g}, not {value!r}")


def sizes(shape: Any, least: int = 0) -> Shape:
    """A shape given as one integer or several."""
    each = tuple(shape) if np.iterable(shape) else (shape,)
    require_axes(len(each))
    return tuple(whole("each size of a shape", size, least) for size in each)


def broadcast(name: str, a: Shape, b: Shape) -> Shape:
    try:
        return a if a == b or not b else np.broadcast_shapes(a, b)
    except ValueError:
        raise InputError(
            f"{name} cannot broadcast the shapes {a} and {b}: "
            "from the last axis back, the sizes must be equal or 1"
        ) from None


def take(table: Shape, indices: Shape) -> Shape:
    if not table:
        raise InputError("take needs a table with at least one axis")
    return (*indices, *table[1:])


def matmul(a: Shape, b: Shape, name: str = "matmul") -> Shape:
    if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
        raise InputError(f"{name} needs shapes (M, K) and (K, N), not {a} and {b}")
    return (a[0], b[1])


def stacked_matmul(a: Shape, b: Shape, name: str = "matmul") -> Shape:
    """The products that are one `matmul` once their shapes are flattened."""
    if not a or len(b) not in (1, 2) or a[-1] != b[0]:
        raise InputError(f"{name} needs shapes (..., K) and (K, N) or (K,), not {a} and {b}")
    return a[:-1] + b[1:]


def sum(x: Shape, axis: int | None = None) -> Shape:
    if axis is None:
        return ()
    if not x:
        raise InputError("an array of shape () has no axis to sum over: leave `axis` out")
    axis = whole(f"the axis of a sum over the shape {x}", axis, -len(x), len(x) - 1) % len(x)
    return x[:axis] + x[axis + 1 :]


def softmax(x: Shape, order: str = "tree", name: str = "softmax") -> Shape:
    if not isinstance(order, str) or order not in ORDERS:
        raise InputError(f"{name} has no order {order!r}: choose one of {', '.join(ORDERS)}")
    if not x:
        raise InputError(f"{name} works on the last axis, and an array of shape () has none")
    if x[-1] > LONGEST_ROW:
        raise InputError(f"{name} takes rows of at most {LONGEST_ROW} values, not {x[-1]}")
    return x


def rmsnorm(x: Shape, weight: Shape, eps: float = 1e-5, order: str = "tree") -> Shape:
    return _norm("rmsnorm", x, eps, order, weight=weight)


def layernorm(
    x: Shape, weight: Shape, bias: Shape, eps: float = 1e-5, order: str = "tree"
) -> Shape:
    return _norm("layernorm", x, eps, order, weight=weight, bias=bias)


def _norm(name: str, x: Shape, eps: float, order: str, **vectors: Shape) -> Shape:
    softmax(x, order, name)
    finite("eps", eps, 0)
    for role, shape in vectors.items():
        if shape != x[-1:]:
            raise InputError(
                f"{name} of the shape {x} needs a {role} of shape {x[-1:]}, not {shape}"
            )
    return x


def rope(x: Shape, base: float = 10000.0, offset: int = 0) -> Shape:
    if len(x) != 3 or not x[1] or not x[2] or x[2] % 2:
        raise InputError(f"rope needs a shape (T, H, D) with H and D above 0 and D even, not {x}")
    finite("base", base, 1)
    if whole("offset", offset) + x[0] > LAST_POSITION:
        raise InputError(
            f"rope covers {LAST_POSITION} positions, and {x[0]} from the offset {offset} pass that"
        )
    return x


def attention(q: Shape, k: Shape, v: Shape) -> Shape:
    if len(q) != 3 or len(k) != 3 or k != v or q[2] != k[2]:
        need = "q of shape (Tq, H, D), and k and v both of shape (Tk, G, D)"
    elif 0 in (*q[1:], k[1]):
        need = "heads, groups and a head width above 0"
    elif q[1] % k[1]:
        need = "the groups of k and v to divide the heads of q"
    elif k[0] < q[0]:
        need = "at least as many keys as queries"
    else:
        return q
    raise InputError(f"attention needs {need}; the shapes are {q}, {k} and {v}")


def stream(key: Any, counter: Any) -> tuple[tuple[int, int], int]:
    """Philox's key and counter as Python integers."""
    words = tuple(key) if np.iterable(key) and not isinstance(key, Set) else ()
    if len(words) != 2:
        raise InputError(f"key must be two 32-bit words, such as (seed, 0), not {key!r}")
    k0, k1 = (whole("each word of the key", word, 0, 2**32 - 1) for word in words)
    return (k0, k1), whole("counter", counter, 0, 2**128 - 1)
