"""Choosing tokens from logits on the device, as array code. docs/numerics.md defines it."""

from typing import NamedTuple

import numpy as np

from samebits import nn
from samebits.arrays import reductions
from samebits.arrays.array import Array, apply, cast, place
from samebits.arrays.elementwise import isfinite, maximum, where
from samebits.arrays.gathering import gather, scatter, take_along_axis
from samebits.arrays.sorting import searchsorted, top_k
from samebits.dtypes import FLOAT32, INT64, UINT32
from samebits.ops.cutoffs import CUTOFF
from samebits.ops.scalar.draws import to_range

# A weight counts units of 2⁻³¹, so that sums are integers and their order cannot matter.
UNITS = 2**31

# Below this a weight is 0 anyway. Stopping here keeps `exp` clear of subnormals.
_LEAST_POWER = -23.0


class Penalties(NamedTuple):
    """The logits that are moved, by row-major place, and a row of `amounts` for each term."""

    places: Array
    amounts: Array


class Draws(NamedTuple):
    """For each row. `dropped` is 1 − top_p in units of 2⁻³², and `least` is min_p as a weight."""

    temperature: Array
    top_k: Array | None
    dropped: Array | None
    least: Array | None
    random: Array


def choose(
    logits: Array, penalties: Penalties | None, draws: Draws | None, alternatives: int | None
) -> tuple[Array, list[Array]]:
    """Each row's token, and float columns that report it.

    Those are the token, or −1 if a logit is NaN or the greatest is not finite. With
    `alternatives`, its log-probability follows, then that many tokens, and then theirs.
    """
    z = logits if penalties is None else _penalised(logits, penalties)
    tokens = reductions.argmax(z, 1, keepdims=True)
    best = take_along_axis(z, tokens)
    if draws is not None:
        tokens = where(draws.temperature > 0, _drawn(z - best, draws), tokens)
    report = [where(isfinite(best), cast(tokens, FLOAT32), -1.0)]
    if alternatives is not None:
        logs = nn.log_softmax(logits)
        report.append(take_along_axis(logs, tokens))
        if alternatives:
            likeliest = top_k(logs, alternatives)
            report += [cast(likeliest.indices, FLOAT32), likeliest.values]
    return cast(tokens, UINT32), report


def _penalised(logits: Array, penalties: Penalties) -> Array:
    flat = logits.reshape(-1)
    repetition, count, frequency, presence, bias = penalties.amounts
    z = gather(flat, penalties.places)
    z = where(z < 0, z * repetition, z / repetition) - (count * frequency + presence) + bias
    return scatter(flat, penalties.places, z).reshape(logits.shape)


def _drawn(gaps: Array, draws: Draws) -> Array:
    powers = gaps / where(draws.temperature > 0, draws.temperature, 1.0)
    weights = cast(nn.exp(maximum(powers, _LEAST_POWER)) * float(UNITS), UINT32)
    if draws.top_k is not None:
        weights = _from(weights, _cutoff(weights, cast(draws.top_k, INT64), counted=True))
    if draws.dropped is not None:
        total = reductions.sum(weights, 1, keepdims=True)
        spare = apply(to_range, place([np.zeros((), UINT32), draws.dropped, total]))
        weights = _from(weights, _cutoff(weights, total - spare, counted=False))
    if draws.least is not None:
        weights = _from(weights, draws.least)
    sums = reductions.cumulative_sum(weights, axis=1)
    target = apply(to_range, [draws.random[:, :1], draws.random[:, 1:], sums[:, -1:]])
    return searchsorted(sums, target, side="right")


def _cutoff(weights: Array, enough: Array, *, counted: bool) -> Array:
    return apply(CUTOFF, [weights, enough.reshape(-1)], counted=counted)[:, None]


def _from(weights: Array, least: Array) -> Array:
    return where(weights >= least, weights, 0)
