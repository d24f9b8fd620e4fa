"""Each float operation on ordinary rows mixed with hard ones, which `auto` has to guard.

The same rows run in `soft`. A tuned variant, or a run that is split as large arrays are, has a
case of its own and shares the output pin.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from samebits.kernels.kernel import Arithmetic
from samebits.reference import ops
from samebits.reference.words import Floats
from samebits.suite.builtin.twin import Outputs, Row, Twin, Value, numbered
from samebits.suite.builtin.values import EDGES, ORDINARY, SUBNORMAL, hard_rows, spread, words

GUARDED: tuple[Arithmetic, ...] = ("soft", "auto")

# Small enough that the rows here take several dispatches, as arrays past 128 MiB do.
SPLIT_WORDS = 512


def _scalars() -> Floats:
    return np.concatenate([EDGES, spread(1, (32,), 0, 254), spread(2, (32,), 120, 133)])


def _pairs(name: str, twin: Twin) -> Value:
    """Every pair, by broadcasting."""
    return twin(name, _scalars()[:, None], _scalars())


def _each(name: str, twin: Twin) -> Value:
    return twin(name, np.concatenate([_scalars(), spread(3, (1000,), 0, 254)]))


def _by_rows(name: str, twin: Twin) -> Outputs:
    x = twin.given(hard_rows())
    width = x.tensor.shape[1:]
    weight, bias = spread(4, width), spread(5, width)
    weight[:9], bias[3:12] = EDGES[:9], EDGES[:9]
    extra = {"softmax": (), "rmsnorm": (weight,), "layernorm": (weight, bias)}[name]
    results = [twin(name, x, *extra, order=order) for order in ("tree", "chain", "butterfly")]
    if extra:
        results.append(twin(name, x, *extra, eps=0.0))
    return numbered(*results)


def _long_rows(twin: Twin) -> Outputs:
    """Rows of each length that is held in a different way."""
    results = []
    for width in (1, 1100, 2048, 4100):
        x = np.stack([np.resize(row, width) for row in hard_rows()[[0, 1, 6, 19, 29]]])
        held, weight = twin.given(x), twin.given(x[0])
        results += [twin("softmax", held), twin("rmsnorm", held, weight)]
        results.append(twin("layernorm", held, weight, weight))
    return numbered(*results)


def _rope(twin: Twin) -> Outputs:
    x = twin.given(hard_rows()[:, :48].reshape(-1, 2, 24).copy())
    positions = np.arange(x.tensor.shape[0], dtype=np.uint32) ** 5 % 2**17

    def listed(rows: Floats) -> Floats:
        pairs = zip(rows, positions, strict=True)
        return np.concatenate([ops.rope(row[None], offset=int(at)) for row, at in pairs])

    results = [twin("rope", x, base=base) for base in (1.0, 1e4, 3e38)]
    how = {"positions": twin.given(positions).tensor}
    return numbered(*results, twin("rope", x, how=how, expect=listed))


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


def _matmul(twin: Twin, variant: str) -> Outputs:
    how = {"variant": variant}
    products = [
        twin("matmul", spread(1, (9, 24), *left), spread(2, (24, 11), *right), how=how)
        for left, right in _FACTORS
    ]
    zeros = np.array([[0, -0.0, 1], [-0.0, -0.0, -0.0]], np.float32)
    products.append(twin("matmul", zeros, zeros.T.copy(), how=how))
    # Subnormal products beside large ones. In the second pair they tip a tie, and so do show.
    peaked = spread(5, (9, 24), 0, 127)
    products.append(twin("matmul", peaked, spread(6, (24, 11)), how=how))
    tie = np.array([[2.0**-127, 2.0**-104, 2.0**-80, 0]], np.float32)
    products.append(twin("matmul", tie, np.ones((4, 1), np.float32), how=how))
    # A depth of several slabs, and a right factor that is laid out by rows.
    a, b = spread(4, (6, 300)), spread(3, (10, 300))
    how_by_rows = {"variant": variant, "transposed": True}
    products.append(twin("matmul", a, b, how=how_by_rows, expect=lambda x, y: ops.matmul(x, y.T)))
    return numbered(*products)


def _matmul_tiles(twin: Twin, variant: str) -> Value:
    """Whole tiles of every route in one product: exact, then tame, then wild."""
    a, b = spread(3, (261, 36), bits=8), spread(4, (36, 132), bits=8)
    a[128:256], a[256:] = spread(5, (128, 36)), hard_rows()[1:6, :36]
    return twin("matmul", a, b, how={"variant": variant})


def _attention(twin: Twin, variant: str) -> Outputs:
    """Each group of heads is hard in one way, and the first is ordinary."""
    keys, groups, width = 21, 11, 24
    q, k, v = (spread(seed, (keys, groups, width), 122, 126) for seed in (1, 2, 3))
    q[:, 1] *= 64  # peaked
    q[:, 2], k[:, 2] = spread(4, (2, keys, width), 188, 192)  # scores overflow
    v[:, 3] = spread(5, (keys, width), 0, 3)
    v[7, 4, 1], k[15, 4, 0] = np.inf, np.nan  # which earlier queries must not see
    k[:3, 5, 0], q[:, 5, 0] = -np.inf, 1  # masked keys
    # No input is small, but a weight is. It meets an accumulator of 0, or fades one to a subnormal.
    q[:, 6:], k[:, 6:] = 0, 0
    q[:, 6:, 0], v[:, 6:] = np.sqrt(np.float32(width)), spread(6, (keys, 5, width), 100, 104)
    k[1:, 6, 0], v[0, 6] = -80, 0
    k[1:, 7, 0], v[1:, 7] = 80, 0
    # And one that is no subnormal until it is divided by the total weight.
    k[0, 8, 0], v[1:, 8] = -69, 0
    # Subnormal addends, as values or by their weights, that only tip the rounding of a normal sum.
    v[:, 9], v[-1, 9] = abs(spread(7, (keys, width), *SUBNORMAL)), abs(spread(8, (width,), 32, 32))
    k[1:, 10, 0], k[-2:, 10, 0] = -69.4, (-63.8, -47.1)
    v[:, 10], v[0, 10] = abs(spread(9, (keys, width), 100, 100)), 0
    v[-2, 9], v[-2, 10] = 2.0**-119, 2.0**-27
    how = {"variant": variant}
    causal = twin("attention", q[1:], k, v, how=how)

    spans = np.array([[0, 21], [3, 1], [5, 16], [0, 2]], np.uint32)

    def listed(queries: Floats, keys: Floats, values: Floats) -> Floats:
        rows = zip(queries, (slice(first, first + n) for first, n in spans), strict=True)
        return np.concatenate([ops.attention(x[None], keys[at], values[at]) for x, at in rows])

    how_listed = how | {"spans": twin.given(spans).tensor}
    shared = np.repeat(q[:4], 2, axis=1)
    return numbered(causal, twin("attention", shared, k, v, how=how_listed, expect=listed))


def _attention_tiles(twin: Twin, variant: str) -> Value:
    """More queries, keys and columns than one tile has, with a peaked head beside a plain one."""
    q, k, v = spread(1, (67, 2, 66)), spread(2, (80, 1, 66)), spread(3, (80, 1, 66))
    q[:, 1] *= 32
    return twin("attention", q, k, v, how={"variant": variant})


def _ways(name: str, compute: Callable[..., Outputs], usual: str, *others: str) -> Iterator[Row]:
    yield Row(name, partial(compute, variant=usual), GUARDED)
    for variant in others:
        # `soft` has one size of tile, and no wide attention.
        arithmetics: tuple[Arithmetic, ...] = GUARDED if variant == "thin" else ("auto",)
        yield Row(f"{name}-{variant}", partial(compute, variant=variant), arithmetics, name)


def _split(twin: Twin) -> Outputs:
    """Rows, products and keys that do not fit one binding, and so go on in later dispatches."""
    x, weight = twin.given(hard_rows()[:7]), twin.given(hard_rows()[0])
    a, b = twin.given(spread(1, (10, 150))), twin.given(spread(2, (150, 12)))
    q, k, v = (twin.given(spread(n, (size, 2, 20))) for n, size in enumerate((5, 30, 30)))
    return numbered(
        twin("softmax", x),
        twin("rmsnorm", x, weight),
        twin("layernorm", x, weight, weight),
        twin("sum", x),
        *(twin("matmul", a, b, how={"variant": variant}) for variant in ("thin", "small")),
        twin("matmul", spread(3, (10, 150), 0, 127), b),
        twin("matmul_q16", *(words(3, t.tensor.shape).view(np.int32) for t in (a, b))),
        *(twin("attention", q, k, v, how={"variant": variant}) for variant in ("general", "wide")),
    )


def edge_rows() -> Iterator[Row]:
    for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "swiglu"):
        yield Row(f"{name}-edges", partial(_pairs, name), GUARDED)
    for name in ("negative", "sqrt", "exp", "sigmoid"):
        yield Row(f"{name}-edges", partial(_each, name), GUARDED)
    for name in ("softmax", "rmsnorm", "layernorm"):
        yield Row(f"{name}-edges", partial(_by_rows, name), GUARDED)
    yield Row("long-rows", _long_rows, GUARDED)
    yield Row("rope-edges", _rope, GUARDED)
    yield from _ways("matmul-edges", _matmul, "small", "thin", "medium", "large")
    yield from _ways("matmul-tiles", _matmul_tiles, "small", "medium", "large")
    yield from _ways("attention-edges", _attention, "general", "wide")
    yield from _ways("attention-tiles", _attention_tiles, "general", "wide")
    yield Row("split", _split, GUARDED, binding_words=SPLIT_WORDS)
