"""The built-in suite: every case that a default run puts to each adapter."""

from functools import cache, partial

from samebits.suite.builtin import edges, floats, integers, values
from samebits.suite.builtin.twin import Row, Twin, Value
from samebits.suite.case import Case

_SMALL_ALREADY = {"K1-flag", "philox-edges", "moves"} | {
    f"{row}/soft"
    for row in (
        "swiglu-edges",
        "softmax-ragged",
        "layernorm-ragged",
        "rope-far",
        "attention-grouped",
    )
}


@cache
def builtin_cases() -> tuple[Case, ...]:
    published = [case for row in integers.published_rows() for case in row.cases()]
    rows = [*floats.published_rows(), *integers.edge_rows(), *edges.edge_rows()]
    return (*published, integers.CONTROL.case("native"), *(c for row in rows for c in row.cases()))


@cache
def small_cases() -> tuple[Case, ...]:
    """Each module of the `integer` contract, at sizes that the gate has time to interpret."""
    rows = [
        Row("K2", partial(integers.philox, blocks=300)),
        Row("K3", partial(integers.q16_product, size=9)),
        Row("K4", partial(integers.sha256, length=70)),
        Row("matmul-tiled", partial(_small_product, rows=9)),
        Row("matmul-thin", partial(_small_product, rows=3)),
    ]
    as_they_are = (case for case in builtin_cases() if case.name in _SMALL_ALREADY)
    return (*as_they_are, *(row.case("soft") for row in rows))


def _small_product(twin: Twin, rows: int) -> Value:
    x = values.hard_rows()
    return twin("matmul", x[:rows, :5].copy(), x[:5, :10].copy())
