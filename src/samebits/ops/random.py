"""Random values from Philox4x32-10, by key and position alone."""

from typing import Any

from samebits.cpu.kernels import random as cpu
from samebits.dtypes import FLOAT32, UINT32
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import philox
from samebits.reference import inputs, shapes
from samebits.reference import ops as reference


def _philox_rule(*, blocks: int, key: Any, counter: int = 0) -> Spec:
    shapes.stream(key, counter)
    return Spec((shapes.whole("blocks", blocks), 4), UINT32)


def _uniform_rule(*, shape: Any, key: Any, counter: int = 0) -> Spec:
    shapes.stream(key, counter)
    return Spec(shapes.sizes(shape), FLOAT32)


def _edges(trace: Tracer) -> list[Ref]:
    """The counter carries out of each of its words, and an array ends inside a block."""
    starts = [2**bits - 3 for bits in (32, 64, 96, 128)]
    blocks = [trace(PHILOX, blocks=7, key=(2**32 - 1, 1), counter=start) for start in starts]
    return [*blocks, trace(UNIFORM, shape=(3, 1001), key=inputs.PHILOX_KEY, counter=5)]


_EXAMPLES = [Example("philox-edges", _edges, (), small=True)]

PHILOX = Primitive(
    "philox", _philox_rule, reference.philox, philox.philox, compiled=cpu.philox, examples=_EXAMPLES
)
UNIFORM = Primitive(
    "uniform",
    _uniform_rule,
    reference.uniform,
    philox.uniform,
    compiled=cpu.uniform,
    examples=_EXAMPLES,
)
