"""One Digest's attention. An item is some queries' heads of one group, which share packed keys.

Scores and weights are worked out with a key in each lane. The weighted values, which must be taken
in order, have a column in each lane.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.functions import Definition, apply
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.packing import Matrix, clear, pack
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, even_part, parts
from samebits.cpu.values import FLOAT, INDEX, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.reference import ops as reference
from samebits.reference.layers import attention_scale
from samebits.reference.words import Floats, Words

# The vectors that are worked on together, of keys or of columns; and the most heads in an item.
_VECTORS, _HEADS = 4, 64
_LOWEST = float(np.finfo(np.float32).min)


def attention(
    exp: Definition, recip: Definition, q: Floats, k: Floats, v: Floats, spans: Words | None = None
) -> Floats:
    if spans is None:
        spans = np.zeros((len(q), 2), np.uint32)
        spans[:, 1] = np.arange(len(k) - len(q) + 1, len(k) + 1)
    elif not all(0 < seen <= len(k) - first for first, seen in spans.tolist()):
        raise InputError(
            f"each span of attention must hold at least one of its {len(k)} keys, and no others"
        )
    return _compiled(machine.target(), exp, recip)(q, k, v, row_major(spans))


@cache
def _scale(width: int) -> int:
    return int(attention_scale(width).view(np.uint32))


@cache
def _compiled(target: Target, exp: Definition, recip: Definition) -> Callable[..., Floats]:
    routine, block = Routine(_write(Body(target), exp, recip)), _VECTORS * target.lanes

    def run(q: Floats, k: Floats, v: Floats, spans: Words) -> Floats:
        (queries, heads, width), (keys, groups, _) = q.shape, k.shape
        out, rows = memory.empty(q.shape, FLOAT32), queries * heads // groups
        height, pitch = even_part(rows, _HEADS), parts(width, block) * block
        seen = int(spans[0, 1]) if queries == 1 else keys
        cost = (height + 4) * seen * (pitch + 16) // target.lanes
        scratch = 4 * (2 * block * pitch + height * (pitch + target.lanes))
        arguments = row_major(q), k, v, spans, out, height, pitch, _scale(width)
        routine(groups * parts(rows, height), cost, *arguments, scratch=scratch)
        return out

    def calls() -> Iterator[tuple[Floats, Floats, Floats, Words]]:
        spans = np.array([[0, 70], [61, 5], [3, 1]], np.uint32)
        k, v = (trials.hard(seed, 70, 2, 19, edges=False) for seed in (1, 2))
        v[:, 1] = trials.hard(3, 19, 70).T
        yield trials.hard(4, 3, 8, 19), k, v, spans

    return trials.tested("attention", run, reference.attention, calls())


class _Head(NamedTuple):
    """One query's head: where it is in `q` and the result, the keys that it sees, and its state."""

    offset: Value
    first: Value
    stop: Value
    sums: Pointer
    top: Pointer
    mass: Pointer


def _write(code: Body, exp: Definition, recip: Definition) -> Body:
    q, k, v, spans, out = code.array(), code.array(), code.array(), code.array(WORD), code.array()
    height, pitch, scale = code.number(), code.number(), code.number().to(WORD).view(FLOAT)
    (queries, heads, width), groups, block = q.shape(3), k.shape(3)[1], _VECTORS * code.lanes
    share = heads // groups
    rows = queries * share
    keys, values, states = (code.scratch + n * block * pitch for n in range(3))
    fades, weights = code.stack(FLOAT, block), code.stack(FLOAT, block)
    clear(keys, 2 * block * pitch)

    def heads_of(item: Value) -> Iterator[_Head]:
        top = item // groups * height
        for row in code.loop(top, (top + height).min(rows)):
            query, sums = row // share, states + (row - top) * (pitch + code.lanes)
            first, seen = (spans[2 * query + n].to(INDEX) for n in (0, 1))
            offset = (query * heads + item % groups * share + row % share) * width
            yield _Head(offset, first, first + seen, sums, sums + pitch, sums + pitch + 1)

    for item in code.items():
        earliest, latest = Variable(k.shape(1)[0]), Variable(code.index(0))
        for head in heads_of(item):
            earliest.value, latest.value = (
                earliest.value.min(head.first),
                latest.value.max(head.stop),
            )
            clear(head.sums, pitch + code.lanes)
            head.top[0] = code.constant(_LOWEST, FLOAT)
        k_of, v_of = (
            Matrix(x + item % groups * between, down, across)
            for x in (k, v)
            for down, between, across in [x.strides(3)]
        )
        for start in code.loop(earliest.value, latest.value, block):
            count = (latest.value - start).min(block)
            pack(keys, block, k_of.at(start, 0).T, width, count)
            pack(values, pitch, v_of.at(start, 0), count, width)
            for head in heads_of(item):
                first, stop = (head.first - start).max(0), (head.stop - start).min(block)
                with code.when(first < stop):
                    _scores(q + head.offset, keys, width, scale, weights)
                    _weigh(exp, head, first, stop, fades, weights)
                    _accumulate(head, first, stop, fades, weights, values, pitch)
        for head in heads_of(item):
            mass = head.mass[0]
            factor = (mass > 0).select(apply(recip, mass)[0], np.nan)
            for at, mask in code.across(width):
                (out + head.offset + at).store(((head.sums + at).load() * factor).canonical(), mask)
    return code


def _scores(query: Pointer, keys: Pointer, width: Value, scale: Value, scores: Pointer) -> None:
    code = query.code
    totals = [Variable(code.constant(0, FLOAT, code.lanes)) for _ in range(_VECTORS)]
    for column in code.loop(0, width):
        factor, row = query[column].spread(code.lanes), keys + column * (_VECTORS * code.lanes)
        for n, total in enumerate(totals):
            total.value += factor * (row + n * code.lanes).load()
    for n, total in enumerate(totals):
        (scores + n * code.lanes).store(total.value * scale)


def _weigh(
    exp: Definition, head: _Head, first: Value, stop: Value, fades: Pointer, weights: Pointer
) -> None:
    """Turns scores into weights. A NaN may be no maximum, but its weight spoils the result."""
    code, lanes = fades.code, fades.code.lanes
    for at in code.loop(first & -lanes, stop, lanes):
        key, before = at.to(WORD) + code.lane_numbers, head.top[0].spread(lanes)
        seen = (key >= first.to(WORD)) & (key < stop.to(WORD))
        scores = seen.select((weights + at).load(), -np.inf)
        tops = before.max(scores)
        for reach in (1 << n for n in range(lanes.bit_length() - 1)):
            tops = tops.max(tops.shuffled(max(lane - reach, 0) for lane in range(lanes)))
        head.top[0] = tops.lane(lanes - 1)
        earlier = tops.shuffled([lanes, *range(lanes - 1)], before)
        (fades + at).store(*apply(exp, earlier - tops))
        (weights + at).store(*apply(exp, scores - tops))


def _accumulate(
    head: _Head,
    first: Value,
    stop: Value,
    fades: Pointer,
    weights: Pointer,
    values: Pointer,
    pitch: Value,
) -> None:
    code, before = fades.code, head.mass[0]
    for column in code.loop(0, pitch, _VECTORS * code.lanes):
        places = [head.sums + (column + n * code.lanes) for n in range(_VECTORS)]
        totals, mass = [Variable(place.load()) for place in places], Variable(before)
        for key in code.loop(first, stop):
            fade, weight, row = fades[key], weights[key], values + (key * pitch + column)
            mass.value = mass.value * fade + weight
            for n, total in enumerate(totals):
                total.value = total.value * fade + weight * (row + n * code.lanes).load()
        for place, total in zip(places, totals, strict=True):
            place.store(total.value)
        head.mass[0] = mass.value
