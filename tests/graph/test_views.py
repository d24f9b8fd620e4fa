"""A view reads what NumPy's would, and a step overwrites only what nothing else needs."""

import math

import numpy as np
import pytest

from samebits.graph.evaluation import Evaluator
from samebits.graph.fusion import schedule
from samebits.graph.layout import dense
from samebits.graph.nodes import Primitive
from samebits.graph.tracing import Tracer
from samebits.ops.scalar.arithmetic import add, negative


def factored(rng, size):
    shape = [1] * int(rng.integers(1, 5))
    for prime in (2, 3, 5):
        while size % prime == 0:
            shape[rng.integers(len(shape))] *= prime
            size //= prime
    shape[0] *= size
    return tuple(shape)


def test_chains_of_views_are_numpys():
    rng, copies = np.random.default_rng(0), 0
    for _ in range(400):
        base = np.arange(120, dtype="i4")
        layout, wanted = dense(base.shape), base
        for kind in rng.integers(4, size=6):
            if kind == 0:
                axes = rng.permutation(wanted.ndim).tolist()
                layout, wanted = layout.permuted(axes), wanted.transpose(axes)
            elif kind == 1:
                axis = int(rng.integers(wanted.ndim))
                part = slice(
                    int(rng.integers(wanted.shape[axis])), None, int(rng.choice([1, 2, -1]))
                )
                layout, wanted = layout.sliced(axis, part), wanted[(slice(None),) * axis + (part,)]
            elif kind == 2:
                shape = (2, *[3 if n == 1 else n for n in wanted.shape])
                layout, wanted = layout.broadcast(shape), np.broadcast_to(wanted, shape)
            else:
                wanted = wanted.reshape(factored(rng, wanted.size))
                # It needs a copy just where NumPy does.
                assert np.may_share_memory(wanted, base) == bool(layout.reshaped(wanted.shape))
                if not (layout := layout.reshaped(wanted.shape)):
                    base, layout, copies = wanted, dense(wanted.shape), copies + 1
            assert np.array_equal(layout.read(base), wanted)
            first, end = layout.reach
            assert 0 <= first < end <= base.size and layout.size == math.prod(wanted.shape)
    assert copies > 20


def _cleared(x):
    x[0] = 0
    return x


CLEAR = Primitive("clear", lambda x: x, _cleared, overwrites=True)


@pytest.mark.parametrize("donated", [False, True])
@pytest.mark.parametrize("read_later", [False, True])
def test_an_operand_is_overwritten_only_if_it_is_given_up(donated, read_later):
    trace, given = Tracer(), np.float32([1, 2])
    x = trace.view(dense((2,)), given.dtype, donated=donated)
    before = trace(negative, x)
    cleared = trace(CLEAR, x)
    # Fusion moves `negative` down to the sum, which is after the overwriting.
    graph = trace.graph([trace(add, before, cleared)] if read_later else [before, cleared])
    in_place = donated and not read_later
    assert any(step.in_place for step in schedule(graph)) == in_place
    got = [x.tolist() for x in Evaluator(graph, fuse=True)([given])]
    assert got == ([[-1, 0]] if read_later else [[-1, -2], [0, 2]])
    assert given.tolist() == [0 if in_place else 1, 2]
