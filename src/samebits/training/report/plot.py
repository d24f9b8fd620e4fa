"""Lays out the plot of the loss. Places are in hundredths of its width and height."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from samebits.training.choosing import merged
from samebits.training.format.chain import Chain

# Steps that share one of this many columns are drawn as their least and greatest loss.
_COLUMNS = 1000


class Plot(NamedTuple):
    """A tick is a place and its label. A band is its kind, its left edge and its width."""

    curves: list[str]
    across: list[tuple[float, str]]
    down: list[tuple[float, str]]
    bands: list[tuple[str, float, float]]
    checkpoints: list[float]
    marks: list[tuple[float, int]]
    not_finite: int


def plot_of(
    chains: Sequence[Chain], bands: Sequence[tuple[str, range]], marks: Sequence[int]
) -> Plot:
    series = [
        [(at, loss) for at, step in enumerate(chain.steps) if (loss := step.loss_value) is not None]
        for chain in chains
    ]
    finite = [[point for point in each if math.isfinite(point[1])] for each in series]
    losses = [loss for each in finite for _, loss in each] or [0.0]
    last = max(1, *(chain.last for chain in chains))
    low, high = min(0.0, *losses), max(losses) if min(losses) < max(losses) else losses[0] + 1
    unit = _unit(max(high, 0.0) - low or 1.0)
    bottom, top = math.floor(low / unit), max(math.ceil(high / unit), math.floor(low / unit) + 1)

    def x(step: int) -> float:
        return round(100 * max(step, 0) / last, 3)

    def y(loss: float) -> float:
        return round(100 * (top - loss / unit) / (top - bottom), 2)

    def points(each: list[tuple[int, float]]) -> Iterator[str]:
        for _, column in groupby(each, lambda point: point[0] * _COLUMNS // last):
            ordered = sorted(column, key=lambda point: point[1])
            yield from (f"{x(at)},{y(loss)}" for at, loss in sorted({ordered[0], ordered[-1]}))

    spans = [
        (kind, x(run.start - 1), x(run[-1]) - x(run.start - 1))
        for kind in dict(bands)
        for run in merged(run for name, run in bands if name == kind)
    ]
    return Plot(
        [" ".join(points(each)) for each in finite],
        [(x(step), str(step)) for step in range(0, last + 1, max(int(_unit(last)), 1))],
        [(y(n * unit), f"{n * unit:.6g}") for n in range(bottom, top + 1)],
        spans,
        sorted({round(x(step), 1) for step in chains[0].checkpoints}) if len(chains) == 1 else [],
        [(x(step), step) for step in marks],
        sum(map(len, series)) - sum(map(len, finite)),
    )


def _unit(span: float) -> float:
    """1, 2 or 5 times a power of ten, so that the span has up to five."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= span)
