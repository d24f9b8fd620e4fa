"""The softmax and the norms of `sb.nn`, along the last axis. docs/nn-rows.md defines them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from samebits.reference.words import Floats, canonical, to_f32

BLOCK = 4096


class Steps(NamedTuple):
    """The scalar functions of ops/scalar/rowwise.py, in whatever form a back end calls them."""

    term: Callable[..., Any]
    scale: Callable[..., Any]
    share: Callable[..., Any]
    log_scale: Callable[..., Any]
    log_share: Callable[..., Any]
    rescaled: Callable[..., Any]
    average: Callable[..., Any]
    factors: Callable[..., Any]
    moments: Callable[..., Any]


def folded(x: Floats) -> Floats:
    """Each row's sum, as a row of one. Blocks are folded in half, and then so are their sums."""
    while (width := x.shape[-1]) > 1:
        size = min(1 << (width - 1).bit_length(), BLOCK)
        padded = np.zeros((*x.shape[:-1], width + -width % size), np.float32)
        padded[..., :width] = x
        x = padded.reshape(*x.shape[:-1], -1, size)
        while size := size // 2:
            x = x[..., :size] + x[..., size:]
        x = x[..., 0]
    return x


@np.errstate(all="ignore")
def softmax(steps: Steps, x: Floats, *, log: bool) -> Floats:
    top = x.max(axis=-1, keepdims=True)
    terms = steps.term(x, top)
    if log:
        return canonical(steps.log_share(x, top, steps.log_scale(folded(terms), top)))
    return canonical(steps.share(terms, steps.scale(folded(terms), top)))


def _centred(steps: Steps, x: Floats, centred: bool) -> tuple[Floats, ...]:
    """The row less its mean, and then its peak, pivot, mean offset and variance: all rescaled."""
    count = to_f32(x.shape[-1])
    peak = (x.view(np.uint32) & 0x7FFFFFFF).max(axis=-1, keepdims=True).view(np.float32)
    values = steps.rescaled(x, peak)
    pivot = offset = np.zeros_like(peak)
    if centred:
        pivot = values[..., :1]
        offset = steps.average(folded(values - pivot), count)
        values = (values - pivot) - offset
    return values, peak, pivot, offset, steps.average(folded(values * values), count)


@np.errstate(all="ignore")
def norm(
    steps: Steps, x: Floats, *vectors: Floats, centred: bool, biased: bool, eps: float
) -> Floats:
    """`vectors` are a weight if there is one, and then a bias if it is `biased`."""
    values, peak, _, _, variance = _centred(steps, x, centred)
    for factor in (*steps.factors(peak, variance, abs(to_f32(eps))), *vectors[: -biased or None]):
        values = values * factor
    return canonical((values + vectors[-1] if biased else values) + np.float32(0))


@np.errstate(all="ignore")
def moments(steps: Steps, x: Floats, *, centred: bool) -> Floats:
    return np.concatenate(steps.moments(*_centred(steps, x, centred)[1:]), axis=-1)
