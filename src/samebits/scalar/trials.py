"""Inputs on which to try a compiled scalar function before it is trusted."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import FLOAT32, DType
from samebits.reference.samples import scalars, spread, words
from samebits.scalar.function import Function

# The kinds of value in an input, and how many there are of each: no multiple of a vector's width.
PARTS, PART = 5, 701


def inputs_for(function: Function) -> list[NDArray[Any]]:
    """A vector for each input, all of one length."""
    return [_input(at, dtype) for at, dtype in enumerate(function.inputs)]


@cache
def _input(at: int, dtype: DType) -> NDArray[Any]:
    """Ordinary values show fusion and rounding. Edges, among those and together, try the guards."""
    edges, picks = scalars(dtype), words(100 + at, (4, PART))
    hard = edges[picks[:3] % len(edges)]
    if dtype != FLOAT32:
        return np.concatenate([*hard, *np.roll(hard, 1, axis=1)[:2]])
    ordinary = spread(200 + at, (2, PART), 120, 130)
    mixed = np.where(picks[3] % 4 == 0, hard[2], ordinary[1])
    return np.concatenate([ordinary[0], mixed, *hard[:2], spread(300 + at, (PART,), 0, 254)])
