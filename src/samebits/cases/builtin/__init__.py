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


@cache
def _rows() -> list[Row]:
    return [*one_digest.rows(), *map(Row, ops.examples()), *together.rows()]


@cache
def builtin_cases() -> tuple[Case, ...]:
    integers = [case for row in reprogpu.rows() for case in row.cases()]
    others = [case for row in _rows() for case in row.cases()]
    return (*integers, reprogpu.CONTROL.case("native"), *others)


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
    rows += [row for row in (*reprogpu.rows(), *_rows()) if row.example.small]
    return tuple(row.case("soft") for row in rows)


def _small_product(trace: Tracer, rows: int) -> Ref:
    return trace(MATMUL, hard_rows()[:rows, :5], hard_rows()[:5, :10])
