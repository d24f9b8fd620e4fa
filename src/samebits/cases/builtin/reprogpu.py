"""REPROGPU's kernels K1 to K5."""

from functools import partial

from samebits.cases.builtin.row import Row
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Example, Tracer
from samebits.ops.linalg import MATMUL, MATMUL_Q16
from samebits.ops.random import PHILOX
from samebits.ops.reduce import COUNT_WRITTEN, SUM_RECORD, sha256_of
from samebits.reference import inputs


def _exact_sum(trace: Tracer, *, flagged: bool) -> Ref:
    return trace(SUM_RECORD, inputs.sum_words(flagged=flagged))


def k2(blocks: int = inputs.PHILOX_BLOCKS) -> Row:
    def build(trace: Tracer) -> dict[str, Ref]:
        words = trace(PHILOX, blocks=blocks, key=inputs.PHILOX_KEY)
        return {"count": trace(COUNT_WRITTEN, words), "blocks": words}

    return Row(Example("K2", build, ()), {"count": ("count", 0)})


def k3(size: int = 256) -> Row:
    def build(trace: Tracer) -> dict[str, Ref]:
        product = trace(MATMUL_Q16, *inputs.q16_factors(size))
        return {"output": product, "_": trace(COUNT_WRITTEN, trace.reshape(product, size**2, 1))}

    return Row(Example("K3", build, ()), {"count": ("_", 0)})


def k4(length: int = 2**20) -> Row:
    example = Example("K4", lambda trace: sha256_of(trace, inputs.message(length)), ())
    return Row(example, {"count": ("output", 0)})


def rows() -> list[Row]:
    status = {"flags": ("output", 10), "count": ("output", 11)}
    sums = [
        Row(Example(name, partial(_exact_sum, flagged=flagged), (), small=flagged), status)
        for name, flagged in (("K1", False), ("K1-flag", True))
    ]
    return [*sums, k2(), k3(), k4()]


CONTROL = Row(Example("K5", lambda trace: trace(MATMUL, *inputs.control_factors())))
