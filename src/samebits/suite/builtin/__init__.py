"""The built-in suite: every case that a default run puts to each adapter."""

from functools import cache, partial

from samebits.suite.builtin import edges, floats, integers
from samebits.suite.builtin.twin import Row
from samebits.suite.case import Case


@cache
def builtin_cases() -> tuple[Case, ...]:
    published = [case for row in integers.published_rows() for case in row.cases()]
    rows = [*floats.published_rows(), *integers.edge_rows(), *edges.edge_rows()]
    return (*published, integers.CONTROL.case("native"), *(c for row in rows for c in row.cases()))


@cache
def small_cases() -> tuple[Case, ...]:
    """Each module of the `integer` contract, at sizes that the gate has time to interpret."""
    rows = [
        Row("K1-flag", partial(integers.exact_sum, flagged=True)),
        Row("K2", partial(integers.philox, blocks=300)),
        Row("K3", partial(integers.q16_product, size=9)),
        Row("K4", partial(integers.sha256, length=70)),
    ]
    return tuple(row.case("soft") for row in rows)
