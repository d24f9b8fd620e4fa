"""The layers of a transformer, on arguments that `shapes` has accepted and that are not empty."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np

from samebits.errors import InputError
from samebits.reference import scalar
from samebits.reference.orders import product, row_sums
from samebits.reference.words import NAN, Floats, Words, from_bits, to_f32

_LOWEST = from_bits(0xFF7FFFFF)

# Attention takes its queries in blocks of about this many scores, which bounds its memory.
_SCORES = 1 << 19


def _mean(x: Floats, order: str) -> Floats:
    return row_sums(x, order) * scalar.recip(np.float32(x.shape[-1]))


def rmsnorm(x: Floats, weight: Floats, eps: np.float32, order: str) -> Floats:
    return (x * scalar.rsqrt(_mean(x * x, order) + eps)) * weight


def layernorm(x: Floats, weight: Floats, bias: Floats, eps: np.float32, order: str) -> Floats:
    return rmsnorm(x - _mean(x, order), weight, eps, order) + bias


def softmax(x: Floats, order: str) -> Floats:
    e = scalar.exp(x - x.max(axis=-1, keepdims=True))
    total = row_sums(e, order)
    return e * np.where(total == 1, total, scalar.recip(total))


def rope_frequencies(width: int, base: np.float32) -> Floats:
    steps = (-2 * np.arange(width // 2)).astype(np.float32)
    return scalar.exp((steps * scalar.recip(np.float32(width))) * scalar.ln(base))


def rope(x: Floats, base: np.float32, positions: Words) -> Floats:
    angles = positions.astype(np.float32)[:, None, None] * rope_frequencies(x.shape[-1], base)
    sin, cos = scalar.sincos(angles)
    low, high = np.split(x, 2, axis=-1)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)


def attention_scale(width: int) -> np.float32:
    """1/sqrt(width), each step correctly rounded. A kernel takes it, so it is done in integers."""
    scaled = int(to_f32(width)) << 128
    root = math.isqrt(scaled)
    rounded = to_f32(Fraction(2 * root + (root * root < scaled), 2**65))
    return to_f32(1 / Fraction(float(rounded)))


def attention(q: Floats, k: Floats, v: Floats) -> Floats:
    queries, heads, _ = q.shape
    # With a value of 1 after each key's own, the softmax's denominator is one more accumulator.
    values = np.concatenate([v, np.ones_like(v[..., :1])], axis=-1)
    out = np.empty(q.shape, np.float32)
    block = max(_SCORES // (heads * len(k)), 16)
    for start in range(0, queries, block):
        stop = min(start + block, queries)
        seen = len(k) - queries + stop
        out[start:stop] = _attend(q[start:stop], k[:seen], values[:seen])
    return out


def attention_over(q: Floats, k: Floats, v: Floats, spans: Words) -> Floats:
    """Each query sees the keys of its span. Neighbours whose spans grow by one are causal."""
    firsts, counts = spans.T.astype(np.int64)
    if ((counts == 0) | (firsts + counts > len(k))).any():
        raise InputError(f"each span must hold at least one of the {len(k)} keys, and no others")
    breaks = np.flatnonzero((np.diff(firsts) != 0) | (np.diff(counts) != 1)) + 1
    out = np.empty(q.shape, np.float32)
    for start, stop in pairwise([0, *breaks, len(q)]):
        seen = slice(firsts[start], firsts[start] + counts[stop - 1])
        out[start:stop] = attention(q[start:stop], k[seen], v[seen])
    return out


def _attend(q: Floats, k: Floats, values: Floats) -> Floats:
    """Causal attention in which the last query sees every key."""
    (queries, heads, width), (keys, groups, _) = q.shape, k.shape
    share = heads // groups
    grouped = q.reshape(queries, groups, share, width)
    scores = np.empty((keys, queries, groups, share), np.float32)
    for g in range(groups):
        dots = product(k[:, g], grouped[:, g].reshape(-1, width).T)
        scores[:, :, g] = dots.reshape(keys, queries, share)
    scores *= attention_scale(width)

    # Only the accumulators need a loop: the running maxima, and so the weights, do not.
    tops = np.maximum.accumulate(np.insert(scores, 0, _LOWEST, axis=0), axis=0)
    fades = scalar.exp(tops[:-1] - tops[1:])[..., None]
    weights = scalar.exp(scores - tops[1:])[..., None]
    totals = np.zeros((queries, groups, share, width + 1), np.float32)
    for j in range(keys):
        first = max(j - (keys - queries), 0)
        seeing = totals[first:]
        seeing *= fades[j, first:]
        seeing += weights[j, first:] * values[j, :, None]
    mass = totals[..., width:]
    return (totals[..., :width] * np.where(mass > 0, scalar.recip(mass), NAN)).reshape(q.shape)
