"""Comparisons, casts and the other exact elementwise functions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from samebits.arrays import namespace
from samebits.bench.work import Row, Work, matrix

# Each takes a library of arrays, and is written in what the three libraries share.
_CALLS: dict[str, Callable[..., Any]] = {
    "less": lambda xp, x, y: x < y,
    "where-less": lambda xp, x, y: xp.where(x < y, x, y),
    "round": lambda xp, x: xp.round(x),
    "remainder": lambda xp, x, y: x % y,
    "floor-divide": lambda xp, x, y: x // y,
    "to-float16": lambda xp, x: xp.asarray(x, dtype=xp.float16),
}


def _work(name: str, fraction: float) -> Work:
    call = _CALLS[name]
    work = matrix(name, *["normal"] * (call.__code__.co_argcount - 1))(fraction)
    return replace(work, ours=partial(call, namespace), torch=call, numpy=partial(call, np))


def rows() -> Iterator[Row]:
    return (Row(name, "others", partial(_work, name)) for name in _CALLS)
