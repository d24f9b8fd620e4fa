"""Attention, and rotary embedding. docs/attention.md defines each."""

import math
from collections.abc import Iterable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any, Literal, overload

import numpy as np

from samebits.arrays import elementwise
from samebits.arrays.array import Array, Operand, apply, cast, place
from samebits.arrays.compiling import remembered
from samebits.arrays.host import kind_of
from samebits.arrays.manipulation import broadcast_to, concat, flip, permute_dims
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT32, INT64, NAMES, UINT32, DType
from samebits.errors import InputError
from samebits.ops.attending import ATTEND, LONGEST, WIDEST_HEAD
from samebits.reference import shapes
from samebits.reference.attending import BLOCK
from samebits.reference.shapes import Shape

__all__ = ["attention", "rotary", "rotary_frequencies", "rotary_tables"]

TURN = Fraction("6.28318530717958647692528676655900576839433879875")


@overload
def attention(
    q: Operand, k: Operand, v: Operand, *, return_lse: Literal[False] = False, **options: Any
) -> Array: ...
@overload
def attention(
    q: Operand, k: Operand, v: Operand, *, return_lse: Literal[True], **options: Any
) -> tuple[Array, Array]: ...
@remembered  # type: ignore[misc]
def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    *,
    mask: Operand | None = None,
    causal: bool = False,
    window: int | None = None,
    scale: float | None = None,
    positions: Operand | None = None,
    pages: Operand | None = None,
    return_lse: bool = False,
) -> Array | tuple[Array, Array]:
    """Attention of q (..., H, T, D) over k (..., G, S, D) and v (..., G, S, E), where G divides H.

    `mask` broadcasts to (..., H, T, S), and is either true for the keys to see or added to the
    scores. Key j is at position j, and the queries are at the last T unless `positions` (..., T)
    says where. A `causal` query sees no later key, and with a `window` it sees only those less
    than that far away. `scale` is 1/√D by default. `return_lse` adds each query's log-sum-exp.

    With `pages` (..., W), k and v are one pool for the whole batch, and keys 64i to 64i + 63 are
    those of its page `pages[..., i]`.
    """
    given = [x for x in (mask, positions, pages) if isinstance(x, Array)]
    q, k, v, *_ = place([q, k, v, *given], FLOAT32)
    if min(q.ndim, k.ndim, v.ndim) < 3:
        raise InputError(
            f"attention's q, k and v end in the axes (head, token, column), "
            f"and these are {q.shape}, {k.shape} and {v.shape}"
        )
    batch = _common(q.shape[:-3], k.shape[:-3], v.shape[:-3])
    (heads, queries, width), (keys, columns) = q.shape[-3:], v.shape[-2:]
    if not width or not columns:
        raise InputError("attention needs at least one column in q, k and v")
    operands = [_stacked("q", q, batch, q.shape[-3:])]
    for name, x in zip("kv", (k, v), strict=True):
        operands.append(_stacked(name, x, batch if pages is None else (1,), x.shape[-3:]))
    if pages is not None:
        table = _integers("pages", place([q, pages])[1], UINT32)
        if not table.ndim:
            raise InputError("attention's pages are a list for each sequence, not one number")
        keys = table.shape[-1] * BLOCK
    if mask is not None:
        truths = not isinstance(mask, Array) and kind_of(mask) is bool
        placed = place([q, mask], BOOL if truths else None)[1]
        operands.append(_stacked("mask", _mask(placed), batch, (heads, queries, keys)))
    if positions is not None:
        at = _integers("positions", place([q, positions])[1], INT32)
        operands.append(_stacked("positions", at, batch, (queries,)))
    if pages is not None:
        operands.append(_stacked("pages", table, batch, table.shape[-1:])[:, None])
    scale = 1 / math.sqrt(width) if scale is None else scale
    side = None if window is None else min(shapes.whole("window", window, 1) - 1, 2 * LONGEST)
    out = apply(
        ATTEND,
        operands,
        scale=float(shapes.finite("scale", scale, -np.inf)),
        before=side,
        after=0 if causal else side,
        statistics=bool(return_lse),
    )
    out = permute_dims(out, (0, 2, 1, 3))
    result = out[..., :columns].reshape(*batch, heads, queries, columns)
    if not return_lse:
        return result
    top, mass = out[..., columns], out[..., columns + 1]
    return result, (top + elementwise.log(mass)).reshape(*batch, heads, queries)


def _common(*batches: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*batches)
    except ValueError:
        raise InputError(f"the batch axes {batches} do not broadcast together") from None


def _stacked(name: str, x: Array, batch: Shape, last: Shape) -> Array:
    """With one batch axis. If that takes a copy, the last axes are broadcast only afterwards."""
    whole = (*batch, *last)
    own = (1,) * (len(whole) - x.ndim) + x.shape
    if len(own) > len(whole) or any(n not in (1, m) for n, m in zip(own, whole, strict=True)):
        raise InputError(f"attention's {name} must broadcast to {whole}, and is {x.shape}")
    own, count = own[len(batch) :], math.prod(batch)
    return broadcast_to(broadcast_to(x, (*batch, *own)).reshape(count, *own), (count, *last))


def _mask(x: Array) -> Array:
    if x.dtype not in (BOOL, FLOAT32, *HALVES):
        raise InputError(
            f"attention's mask is bool, or floats to add, not {NAMES[x.dtype]}: "
            "for ones and zeros, use sb.astype(mask, sb.bool)"
        )
    return x if x.dtype == BOOL else cast(x, FLOAT32)


def _integers(name: str, x: Array, dtype: DType) -> Array:
    if x.dtype.kind not in "iu":
        raise InputError(f"{name} are integers, not {NAMES[x.dtype]}")
    return cast(x, dtype)


@remembered
def rotary(x: Operand, cos: Operand, sin: Operand, *, interleaved: bool = False) -> Array:
    """Turns R pairs of the last axis, by angles whose `cos` and `sin` broadcast to (..., R).

    Pair i is the columns i and R + i, or if `interleaved` 2i and 2i + 1. Later columns are kept.
    """
    x, cos, sin = place([x, cos, sin], FLOAT32)
    shapes.require_type("rotary", FLOAT32, x.dtype, cos.dtype, sin.dtype)
    if not x.ndim or not cos.ndim or cos.shape != sin.shape or 2 * cos.shape[-1] > x.shape[-1]:
        raise InputError(
            "rotary takes cos and sin of one shape, with a column for each pair that it turns, "
            f"not {cos.shape} and {sin.shape} for x of {x.shape}"
        )
    rows, count = x.shape[:-1], cos.shape[-1]

    def paired(pairs: int, members: int) -> Shape:
        return (pairs, members) if interleaved else (members, pairs)

    cos, sin = (
        broadcast_to(t, (*rows, count)).reshape(*rows, *paired(count, 1)) for t in (cos, sin)
    )
    signs = np.array([-1, 1], np.float32).reshape(paired(1, 2))
    pairs = x[..., : 2 * count].reshape(*rows, *paired(count, 2))
    turned = pairs * cos + flip(pairs, axis=-1 if interleaved else -2) * (sin * signs)
    return concat([turned.reshape(*rows, 2 * count), x[..., 2 * count :]], axis=-1)


def rotary_frequencies(width: int, base: float = 10000.0) -> list[float]:
    """base^(−2i/width) for each of width/2 pairs, in decimal arithmetic: the same on every host."""
    shapes.finite("base", base, 1)
    if shapes.whole("width", width, 2, WIDEST_HEAD) % 2:
        raise InputError(f"a rotary width must be even, not {width}")
    digits = Context(40, ROUND_HALF_EVEN, traps=[])
    logarithm = digits.ln(Decimal(float(base)))
    powers = (digits.divide(-pair, int(width) // 2) for pair in range(width // 2))
    return [float(digits.exp(digits.multiply(logarithm, power))) for power in powers]


def rotary_tables(positions: Operand, frequencies: Iterable[float]) -> tuple[Array, Array]:
    """The cosine and the sine of each integer position times each frequency, on a new last axis.

    The frequencies are Python or NumPy numbers, in radians for each position. Whole turns are
    dropped in integers, so a far position is as accurate as a near one.
    """
    if isinstance(frequencies, Array) or not np.iterable(frequencies):
        raise InputError("rotary_tables takes the frequencies as a list or a NumPy vector")
    steps = []
    for frequency in frequencies:
        shapes.finite("a frequency", frequency, -np.inf)
        steps.append(round(Fraction(float(frequency)) / TURN * 2**64) % 2**64)
    (at,) = place([positions])
    phases = _integers("positions", at, INT64)[..., None] * np.array(steps, np.uint64).view(
        np.int64
    )
    angles = cast(cast(phases >> 32, INT32), FLOAT32) * float(TURN / 2**32)
    return elementwise.cos(angles), elementwise.sin(angles)
