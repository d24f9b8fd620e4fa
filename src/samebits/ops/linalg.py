"""Matrix products."""

from functools import partial

import numpy as np

from samebits.cpu.kernels import fixed
from samebits.cpu.kernels import matmul as cpu
from samebits.dtypes import INT32
from samebits.graph.nodes import Primitive, Ref
from samebits.graph.tracing import Example, Tracer, variants
from samebits.kernels import matmul
from samebits.ops.rules import all_of, on_floats
from samebits.reference import ops as reference
from samebits.reference import shapes
from samebits.reference.samples import ORDINARY, SUBNORMAL, hard_rows, spread, words

# Factors' exponent fields and bits. After the first three, each is caught by one test alone.
_FACTORS = (
    ((*ORDINARY, 24), (*ORDINARY, 24)),
    ((*ORDINARY, 16), (*ORDINARY, 8)),  # exact products
    ((*ORDINARY, 13), (*ORDINARY, 12)),  # one bit too many for that
    ((*SUBNORMAL, 24), (160, 164, 24)),
    ((254, 255, 3), (90, 94, 24)),  # infinities and NaNs, though no product is large
    ((60, 66, 24), (60, 66, 24)),  # subnormal products
    ((188, 192, 24), (188, 192, 24)),  # products that overflow
)


def _edges(trace: Tracer, variant: str) -> list[Ref]:
    product = partial(trace, MATMUL, variant=variant)
    products = [
        product(spread(1, (9, 24), *left), spread(2, (24, 11), *right)) for left, right in _FACTORS
    ]
    zeros = np.array([[0, -0.0, 1], [-0.0, -0.0, -0.0]], np.float32)
    products.append(product(zeros, zeros.T))
    # Subnormal products beside large ones. In the second pair they tip a tie, and so do show.
    products.append(product(spread(5, (9, 24), 0, 127), spread(6, (24, 11))))
    tie = np.array([[2.0**-127, 2.0**-104, 2.0**-80, 0]], np.float32)
    products.append(product(tie, np.ones((4, 1), np.float32)))
    # A depth of several slabs, and a right factor that is laid out by rows.
    a, b = trace.constant(spread(4, (6, 300))), trace.constant(spread(3, (10, 300)))
    return [*products, product(a, b.T)]


def _tiles(trace: Tracer, variant: str) -> Ref:
    """Whole tiles of every route in one product: exact, then tame, then wild."""
    a, b = spread(3, (261, 36), bits=8), spread(4, (36, 132), bits=8)
    a[128:256], a[256:] = spread(5, (128, 36)), hard_rows()[1:6, :36]
    return trace(MATMUL, a, b, variant=variant)


# Each value adds its products in one chain, by rising index. `soft` has one size of tile.
MATMUL = Primitive(
    "matmul",
    on_floats("matmul", shapes.matmul),
    reference.matmul,
    matmul.matmul,
    compiled=cpu.matmul,
    examples=[
        *variants("matmul-edges", _edges, "small", "medium", "large", also_soft=["thin"]),
        *variants("matmul-tiles", _tiles, "small", "medium", "large"),
    ],
    strided=True,
)


def _q16_edges(trace: Tracer) -> Ref:
    a, b = (words(n, shape).view(np.int32) for n, shape in ((1, (67, 37)), (2, (37, 70))))
    a[0], a[1], b[:, 0], b[:, 1] = -(2**31), 2**31 - 1, -(2**31), -1
    return trace(MATMUL_Q16, a, b)


MATMUL_Q16 = Primitive(
    "matmul_q16",
    all_of(INT32, "matmul_q16", partial(shapes.matmul, name="matmul_q16")),
    reference.matmul_q16,
    matmul.matmul_q16,
    compiled=fixed.matmul_q16,
    examples=[Example("matmul-q16-edges", _q16_edges, ())],
    strided=True,
)
