"""Random values from Philox4x32-10, by key and position alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samebits.cpu.kernels import random as cpu
from samebits.dtypes import FLOAT32, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import philox
from samebits.reference import inputs, shapes
from samebits.reference import ops as reference
from samebits.reference.words import Words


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


def _from_rule(key: Spec, counter: Spec, *, blocks: int) -> Spec:
    shapes.require_type("philox", UINT32, key.dtype, counter.dtype)
    if (key.shape, counter.shape) != ((2,), (4,)):
        raise InputError(
            f"a key has the shape (2,) and a counter (4,), not {key.shape} and {counter.shape}"
        )
    return Spec((shapes.whole("blocks", blocks, 0, 2**32), 4), UINT32)


def _from(generate: Callable[..., Words], key: Words, counter: Words, *, blocks: int) -> Words:
    first = int.from_bytes(counter.astype("<u4").tobytes(), "little")
    return generate(blocks=blocks, key=tuple(key.tolist()), counter=first)


def _from_edges(trace: Tracer) -> list[Ref]:
    """The counter carries out of each of its words."""
    ones = 2**32 - 1
    counters = [[ones - 2, *[ones] * n, *[5] * (3 - n)] for n in range(4)]
    key = np.array([ones, 1], UINT32)
    return [trace(PHILOX_FROM, key, np.array(words, UINT32), blocks=7) for words in counters]


# The key and the counter are operands, so one graph can draw new values at each run.
PHILOX_FROM = Primitive(
    "philox_from",
    _from_rule,
    partial(_from, reference.philox),
    philox.philox_from,
    compiled=partial(_from, cpu.philox),
    examples=[Example("philox-from", _from_edges, (), small=True)],
)
