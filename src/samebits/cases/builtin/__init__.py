"""The built-in suite: the two papers' cases, and those that each primitive declares."""

from functools import cache, partial

from samebits import ops
from samebits.cases.builtin import one_digest, reprogpu, together
from samebits.cases.builtin.row import Row
from samebits.cases.case import Case
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Example, Tracer
from samebits.ops.linalg import MATMUL
from samebits.reference.samples import hard_rows

_SMALL_ALREADY = {"K1-flag", "philox-edges", "moves"} | {
    f"{row}/soft"
    for row in (
        "fused",
        "softmax-ragged",
        "layernorm-ragged",
        "rope-far",
        "attention-grouped",
    )
}


@cache
def builtin_cases() -> tuple[Case, ...]:
    integers = [case for row in reprogpu.rows() for case in row.cases()]
    rows = [*one_digest.rows(), *map(Row, ops.examples()), *together.rows()]
    return (*integers, reprogpu.CONTROL.case("native"), *(c for row in rows for c in row.cases()))


@cache
def small_cases() -> tuple[Case, ...]:
    """Each module of the `integer` contract, at sizes that the gate has time to interpret."""
    rows = [
        reprogpu.k2(blocks=300),
        reprogpu.k3(size=9),
        reprogpu.k4(length=70),
        Row(Example("matmul-tiled", partial(_small_product, rows=9))),
        Row(Example("matmul-thin", partial(_small_product, rows=3))),
    ]
    as_they_are = (case for case in builtin_cases() if case.name in _SMALL_ALREADY)
    return (*as_they_are, *(row.case("soft") for row in rows))


def _small_product(trace: Tracer, rows: int) -> Ref:
    return trace(MATMUL, hard_rows()[:rows, :5], hard_rows()[:5, :10])
