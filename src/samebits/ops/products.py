"""The products of stacks of matrices. docs/products.md defines them."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from samebits.cpu.kernels import matmul as cpu
from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, NAMES, UINT8, DType
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer, variants
from samebits.kernels import blocked, int8
from samebits.kernels.stacks import KINDS
from samebits.reference import fused, integer
from samebits.reference.samples import ORDINARY, SUBNORMAL, hard_rows, spread, words


def _rule(name: str, takes: Collection[DType], gives: DType) -> Callable[..., Spec]:
    def rule(a: Spec, b: Spec) -> Spec:
        for x in (a, b):
            if x.dtype not in takes:
                raise InputError(
                    f"{name} takes {' or '.join(map(NAMES.__getitem__, takes))}, "
                    f"not {NAMES[x.dtype]}: cast with sb.astype"
                )
        if len(a.shape) < 2 or (*a.shape[:-2], a.shape[-1]) != b.shape[:-1]:
            raise InputError(
                f"{name} needs shapes (..., M, K) and (..., K, N), not {a.shape} and {b.shape}"
            )
        return Spec((*a.shape[:-1], b.shape[-1]), gives)

    return rule


# Factors' exponent fields and bits. An adapter that does not fuse takes the quick kernel only for
# 12 bits or fewer, so those that are to reach its guards have no more.
_FACTORS = (
    ((*ORDINARY, 24), (*ORDINARY, 24)),
    ((*ORDINARY, 12), (*ORDINARY, 12)),  # exact products
    ((*ORDINARY, 13), (*ORDINARY, 12)),  # one bit too many for that
    ((*SUBNORMAL, 12), (176, 180, 12)),
    ((254, 255, 3), (90, 94, 12)),  # infinities and NaNs, though no product is large
    ((60, 66, 12), (60, 66, 12)),  # subnormal products
    ((52, 66, 24), (52, 66, 24)),  # sums on both sides of the least normal value
    ((188, 192, 24), (188, 192, 24)),  # products that overflow
)


def _edges(trace: Tracer, variant: str) -> list[Ref]:
    product = partial(trace, BLOCKED, variant=variant)
    left = np.stack([spread(1, (5, 40), *fields) for fields, _ in _FACTORS])
    right = np.stack([spread(2, (7, 40), *fields) for _, fields in _FACTORS])
    products = [product(left, right.mT.copy()), product(left, _by_columns(trace, right))]
    # A subnormal sum tips a tie; a block gives -0; and a sum cancels to a subnormal.
    odd, tiny = 1 + 2.0**-12, 2.0**-70
    ties = [[tiny, odd, 0, 0], [-(tiny**2), 0, -0.0, -0.0], [-0.0, 2.0**-120, -(2.0**-120), 0]]
    products.append(product(np.array(ties, "f4"), np.array([[tiny], [odd], [1], [1]], "f4")))
    # Several blocks, of which the last is not whole, with hard values in some.
    rows = hard_rows()
    products.append(product(rows[:12, :520], trace.constant(rows[16:22, :520]).T))
    for bits in (12, 24):
        a, b = spread(3, (3, 552), bits=bits), spread(4, (5, 552), bits=bits)
        products.append(product(a, _by_columns(trace, b)))
    return products


def _by_columns(trace: Tracer, lines: np.ndarray) -> Ref:
    x = trace.constant(lines)
    *batch, row, column = range(lines.ndim)
    return x._replace(layout=x.layout.permuted([*batch, column, row]))


def _packed(trace: Tracer, variant: str) -> list[Ref]:
    """Each kind of factor on each side. Some of the float16 are subnormal, or not finite."""
    product = partial(trace, BLOCKED, variant=variant)
    brains = _brains(spread(1, (5, 296)))
    halves = words(2, (3, 148)).view(np.uint16) & 0xBFFF
    wild = halves[:, :33].copy()
    wild[0, :3], wild[1, 0], wild[2, 0] = (0, 0x8000, 1), 0xFC00, 0x7C01
    return [
        product(halves.view(FLOAT16), _by_columns(trace, brains)),
        product(brains[:, :33], wild.view(FLOAT16).T.copy()),
        product(spread(3, (2, 296), bits=12), _by_columns(trace, halves.view(FLOAT16))),
        product(spread(3, (2, 296)), brains.T.copy()),
    ]


def _weights(trace: Tracer, variant: str) -> list[Ref]:
    """A few rows by columns that lie along k: hard factors, and then a depth of two rounds."""
    pairs = [*_FACTORS, ((*ORDINARY, 12), (*SUBNORMAL, 8))]
    pairs += [
        ((90, 94, 12), (254, 255, 3)),
        ((86, 88, 12), (40, 42, 8)),
        ((36, 38, 12), (88, 90, 8)),
    ]
    left = np.stack([spread(1, (4, 16), *fields) for fields, _ in pairs])
    right = np.stack([spread(2, (3, 16), *fields) for _, fields in pairs])
    deep_a, deep_b = spread(3, (1, 3, 2312), bits=12), spread(4, (1, 9, 2312), bits=12)
    return [
        trace(BLOCKED, rows, _by_columns(trace, columns), variant=variant)
        for a, b in ((left, right), (deep_a, deep_b))
        for rows, columns in ((a[:, :1].copy(), b), (a[:, :1].copy(), _brains(b)), (a, _brains(b)))
    ]


def _brains(x: np.ndarray) -> np.ndarray:
    return (x.view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16)


def _tiles(trace: Tracer, variant: str) -> Ref:
    """Whole tiles of exact products, and a few rows that are not."""
    a, b = spread(3, (131, 20), bits=12), spread(4, (20, 130), bits=12)
    a[128:] = hard_rows()[:3, :20]
    return trace(BLOCKED, a, b, variant=variant)


def _resumed(trace: Tracer) -> list[Ref]:
    """Deeper than one dispatch goes. The first leaves an ordinary total, or a subnormal one."""
    a, b = spread(1, (2, 1, 4100), bits=12), spread(2, (2, 4100, 2), bits=12)
    a[1, 0, 1:], a[1, 0, 0], b[1, 0] = 0, 2.0**-70, 2.0**-70
    return [trace(BLOCKED, a, b, variant="small")]


def _small(trace: Tracer) -> Ref:
    return trace(BLOCKED, hard_rows()[:3, :2], hard_rows()[:2, :5], variant="small-split")


BLOCKED = Primitive(
    "matmul_blocked",
    _rule("the blocked product", KINDS, FLOAT32),
    fused.matmul,
    blocked.matmul,
    compiled=cpu.blocked,
    examples=[
        *variants("blocked-edges", _edges, "small", "wide", "thin", also_soft=["small-split"]),
        *variants("blocked-packed", _packed, "small", "wide", "large", "huge", "thin"),
        *variants("blocked-tiles", _tiles, "small", "wide", "large", "huge"),
        *variants("blocked-weights", _weights, "small", "streamed"),
        Example("blocked-resumed", _resumed, ("auto",)),
        Example("blocked-small", _small, ("soft",), small=True),
    ],
    strided=True,
)


def _bytes(trace: Tracer, variant: str, rows: int, depth: int) -> list[Ref]:
    """Each pair of types. The first lines hold the ends of both ranges."""
    a, b = (words(seed, (rows + seed, depth)).astype(np.uint8) for seed in (0, 1))
    a[0], b[0], b[1] = 0x80, 0x80, 0xFF
    pairs = [(INT8, INT8), (UINT8, INT8), (INT8, UINT8), (UINT8, UINT8)]
    return [
        trace(MATMUL_INT8, a.view(left), _by_columns(trace, b.view(right)), variant=variant)
        for left, right in (pairs if rows > 2 else pairs[-1:])
    ]


def _small_bytes(trace: Tracer) -> list[Ref]:
    return [*_bytes(trace, "small", 1, 3), *_bytes(trace, "large", 1, 4)]


MATMUL_INT8 = Primitive(
    "matmul_int8",
    _rule("matmul_int8", (INT8, UINT8), INT32),
    integer.matmul_int8,
    int8.matmul,
    compiled=cpu.int8,
    examples=[
        Example("matmul-int8", partial(_bytes, variant="small", rows=33, depth=71), ()),
        Example("matmul-int8-large", partial(_bytes, variant="large", rows=33, depth=72), ()),
        Example("matmul-int8-slab", partial(_bytes, variant="large", rows=3, depth=32), ()),
        Example("matmul-int8-small", _small_bytes, (), small=True),
    ],
    strided=True,
)
