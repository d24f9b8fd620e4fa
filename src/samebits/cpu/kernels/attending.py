"""The attention of `sb.nn`. An item is some rows that share their keys, with a row in each lane.

Both products then multiply a vector of rows by one value of a key, so keys and values are read
where they lie, with any strides.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.functions import Definition, apply
from samebits.cpu.kernels.packing import Matrix, clear
from samebits.cpu.machine import Target
from samebits.cpu.routine import Array, Body, Routine, parts
from samebits.cpu.values import FLOAT, INDEX, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32
from samebits.reference import attending as reference
from samebits.reference.attending import BLOCK, LEAST_TOP, LOWEST, Weight
from samebits.reference.words import Floats, to_f32

Attend = Callable[..., Floats]

_NO_MASK, _NO_PAGES = np.ones((1, 1, 1, 1), np.bool_), np.zeros((1, 1, 0), np.uint32)


def attend(
    weight: Definition, weights: Weight, q: Floats, k: Floats, *rest: NDArray[Any], **options: Any
) -> Floats:
    """`weights` is `weight` on arrays, for the self-test."""
    target, rows = machine.target(), q.shape[1] // k.shape[1] * q.shape[2]
    vectors = 1 if rows <= target.lanes else 2
    return _compiled(target, vectors, weight, weights)(q, k, *rest, **options)


@cache
def _compiled(target: Target, vectors: int, weight: Definition, weights: Weight) -> Attend:
    routine, height = Routine(_Writer(Body(target), vectors, weight).code), vectors * target.lanes

    def run(
        q: Floats,
        k: Floats,
        v: Floats,
        *extras: NDArray[Any],
        scale: float,
        before: int | None = None,
        after: int | None = None,
        statistics: bool = False,
    ) -> Floats:
        (batch, heads, queries, width), (_, groups, keys, columns) = q.shape, v.shape
        mask, positions, pages = reference.named(extras)
        keys = keys if pages is None else pages.shape[2] * BLOCK
        spans = reference.spans(positions, queries, keys, before, after)
        out = memory.empty((batch, queries, heads, columns + 2 * statistics), FLOAT32)
        seen = int(spans[0, 0, 1] - spans[0, 0, 0]) if spans.size == 2 else keys
        routine(
            batch * groups * parts(heads // groups * queries, height),
            (seen + 16) * (width + columns + 32) * vectors // 4,
            *(q, k, v, _NO_MASK if mask is None else mask, spans, out),
            _NO_PAGES if pages is None else pages,
            0 if mask is None else mask.itemsize,
            int(to_f32(scale).view(np.uint32)),
            scratch=4 * height * (width + 2 * BLOCK + 2 * columns + 64),
        )
        return out

    def calls() -> Iterator[Sequence[NDArray[Any]]]:
        k, v = (trials.hard(seed, 1, 2, BLOCK + 6, 5, edges=False) for seed in (1, 2))
        v[0, 1] = trials.hard(3, 5, BLOCK + 6).T
        mask = trials.hard(5, 1, 6, 3, BLOCK + 6)
        yield trials.hard(4, 1, 6, 3, 5), k, v, mask, np.array([[69, 3, 64]], np.int32)
        pool = trials.hard(6, 1, 1, 2 * BLOCK, 3, edges=False)
        yield trials.hard(7, 1, 2, 1, 3), pool, pool, np.array([[[0, 5, 0]]], np.uint32)

    fixed: dict[str, Any] = {"scale": 3.0, "before": 9, "after": 0, "statistics": True}
    wanted = partial(reference.attend, weights, **fixed)
    trials.tested("attend", partial(run, **fixed), wanted, calls())
    return run


class _Row(NamedTuple):
    lane: Value
    head: Value
    query: Value


def _matrix(x: Array, batch: Value, head: Value) -> Matrix:
    between, apart, down, across = x.strides(4)
    return Matrix(x + (batch * between + head * apart), down, across)


class _Writer:
    """Scratch is in lines, each of which has a value for every row of the item."""

    def __init__(self, code: Body, vectors: int, weight: Definition) -> None:
        self.code, self.weight, self.height = code, weight, vectors * code.lanes
        self.offsets = range(0, self.height, code.lanes)
        # The keys or columns whose sums are in registers together.
        self.step = min(code.target.registers // (2 * vectors), 8)
        q, k, v = code.array(), code.array(), code.array()
        self.mask, spans, out = code.array("i8"), code.array(INDEX), code.array()
        pages = code.array(WORD)
        self.mask_size, self.scale = code.number(), code.number().to(WORD).view(FLOAT)
        (_, heads, self.queries, width), (_, groups, keys, self.columns) = q.shape(4), v.shape(4)
        self.share = heads // groups
        listed, (between, _, along) = pages.shape(3)[2], pages.strides(3)
        last_page, keys = keys // BLOCK - 1, (listed > 0).select(listed * BLOCK, keys)
        self.starts, self.stops = (code.stack(WORD, self.height) for _ in range(2))
        self.top, self.mass, *self.fades = (code.stack(FLOAT, self.height) for _ in range(4))
        self.scores, self.biases = code.scratch, self.line(code.scratch, BLOCK)
        self.sums = self.line(self.biases, BLOCK)
        self.part = self.line(self.sums, self.columns)
        lefts = self.line(self.part, self.columns + self.step)
        tiles = (self.share * self.queries + (self.height - 1)) // self.height
        for item in code.items():
            # Late queries see the most keys, so they start first.
            self.first_row = (tiles - 1 - item % tiles) * self.height
            self.batch, self.group = item // tiles // groups, item // tiles % groups
            clear(lefts, width * self.height)
            first, stop = self.begin(q, lefts, width, spans, keys)
            own = (listed > 0).select(0, self.batch)
            k_of, v_of = (_matrix(x, own, self.group) for x in (k, v))
            for block in code.loop(first & -BLOCK, stop, BLOCK):
                count = (stop - block).min(BLOCK)
                place = Variable(block)
                with code.when(listed > 0):
                    page = pages[self.batch * between + block // BLOCK * along].to(INDEX)
                    place.value = page.min(last_page) * BLOCK
                self.product(self.scores, lefts, k_of.at(place.value, 0), count, width)
                self.hide(block, count)
                self.weigh()
                self.accumulate(v_of.at(place.value, 0).T, count)
            self.finish(out)

    def line(self, lines: Pointer, number: Value | int) -> Pointer:
        return lines + number * self.height

    def rows(self) -> Iterator[_Row]:
        count = (self.share * self.queries - self.first_row).min(self.height)
        for lane in self.code.loop(0, count):
            row = self.first_row + lane
            yield _Row(lane, self.group * self.share + row % self.share, row // self.share)

    def begin(
        self, q: Array, lefts: Pointer, width: Value, spans: Array, keys: Value
    ) -> tuple[Value, Value]:
        """Takes in the rows, and gives the first key that any sees and the one after the last."""
        code = self.code
        first, stop = Variable(keys), Variable(code.index(0))
        for room in (self.starts, self.stops, self.mass):
            clear(room, self.height)
        clear(self.biases, (self.columns + BLOCK) * self.height)
        for at in self.offsets:
            (self.top + at).store(code.constant(float(LOWEST), FLOAT, code.lanes))
        for row in self.rows():
            span = spans + ((self.batch % spans.shape(1)[0]) * self.queries + row.query) * 2
            self.starts[row.lane], self.stops[row.lane] = span[0].to(WORD), span[1].to(WORD)
            with code.when(span[0] < span[1]):
                first.value, stop.value = first.value.min(span[0]), stop.value.max(span[1])
            query = _matrix(q, self.batch, row.head).at(row.query, 0)
            for column in code.loop(0, width):
                self.line(lefts, column)[row.lane] = query.start[column * query.across]
        return first.value, stop.value

    def product(
        self, out: Pointer, lefts: Pointer, right: Matrix, lines: Value, depth: Value
    ) -> None:
        """A line of `out` for each of `right`'s rows. Those past the last repeat it."""
        code = self.code
        for first in code.loop(0, lines, self.step):
            rows = [right.at((first + n).min(lines - 1), 0).start for n in range(self.step)]
            zero = code.constant(0, FLOAT, code.lanes)
            totals = [[Variable(zero) for _ in self.offsets] for _ in rows]
            for term in code.loop(0, depth):
                factors = [(self.line(lefts, term) + at).load() for at in self.offsets]
                along = term * right.across
                for row, line in zip(rows, totals, strict=True):
                    other = row[along].spread(code.lanes)
                    for factor, total in zip(factors, line, strict=True):
                        total.value = factor.intrinsic("fma", other, total.value)
            for n, line in enumerate(totals):
                for at, total in zip(self.offsets, line, strict=True):
                    (self.line(out, first + n) + at).store(total.value)

    def hide(self, block: Value, count: Value) -> None:
        """Turns dot products into scores, which are −inf for the keys that a row does not see."""
        code = self.code
        with code.when(self.mask_size > 0):
            self.read_mask(block, count)
        for at in self.offsets:
            starts, stops = (self.starts + at).load(), (self.stops + at).load()
            for key in code.loop(0, BLOCK):
                place, number = self.line(self.scores, key) + at, (block + key).to(WORD)
                bias = (self.line(self.biases, key) + at).load()
                seen = (starts <= number) & (stops > number) & bias.differs(-np.inf)
                place.store(seen.select(place.load() * self.scale + bias, -np.inf))

    def read_mask(self, block: Value, count: Value) -> None:
        code = self.code
        between, apart, down, across = self.mask.strides(4)
        corner = self.mask + (self.batch * between + block * across)

        def biases(start: Pointer) -> Iterator[tuple[Pointer, Value]]:
            with code.when(self.mask_size.equals(1)):
                for key in code.loop(0, count):
                    seen = start[key * across].differs(0)
                    yield self.line(self.biases, key), seen.select(code.constant(0, FLOAT), -np.inf)
            with code.when(self.mask_size.equals(4)):
                for key in code.loop(0, count):
                    yield self.line(self.biases, key), (start + key * across).view(FLOAT)[0]

        # A padding mask is the same for every row.
        alike = (apart | down).equals(0)
        with code.when(alike):
            for line, bias in biases(corner):
                line.store(bias.spread(self.height))
        with code.when(~alike):
            for row in self.rows():
                for line, bias in biases(corner + (row.head * apart + row.query * down)):
                    line[row.lane] = bias

    def weigh(self) -> None:
        """Turns scores into weights, and takes the block into the tops and the masses."""
        code = self.code
        for at in code.loop(0, self.height, code.lanes):
            highest = Variable(code.constant(float(LOWEST), FLOAT, code.lanes))
            # A NaN counts as +inf, which spoils the row as well.
            for key in code.loop(0, BLOCK):
                score = (self.line(self.scores, key) + at).load()
                highest.value = highest.value.max((score < np.inf).select(score, np.inf))
            peak, top = highest.value, (self.top + at).load()
            for key in code.loop(0, BLOCK):
                place = self.line(self.scores, key) + at
                place.store(*apply(self.weight, place.load() - peak))
            masses = [(self.line(self.scores, key) + at).load() for key in range(BLOCK)]
            (fade,), rises = apply(self.weight, top - peak), top < peak
            old, new = rises.select(fade, 1.0), rises.select(1.0, fade)
            (self.mass + at).store((self.mass + at).load() * old + _in_pairs(masses) * new)
            for room, value in zip((self.top, *self.fades), (top.max(peak), old, new), strict=True):
                (room + at).store(value)

    def accumulate(self, values: Matrix, count: Value) -> None:
        code = self.code
        self.product(self.part, self.scores, values, self.columns, count)
        for at in code.loop(0, self.height, code.lanes):
            old, new = ((fade + at).load() for fade in self.fades)
            for column in code.loop(0, self.columns):
                part = Variable((self.line(self.part, column) + at).load())
                # The product multiplies by weights of zero too, which shows only as a NaN.
                with code.when(part.value.differs(part.value).folded(operator.or_)):
                    part.value = code.constant(0, FLOAT, code.lanes)
                    for key in code.loop(0, count):
                        share = (self.line(self.scores, key) + at).load()
                        value = share.equals(0).select(0.0, values.at(column, key).start[0])
                        part.value = share.intrinsic("fma", value, part.value)
                place = self.line(self.sums, column) + at
                place.store(_faded(place.load(), old) + _faded(part.value, new))

    def finish(self, out: Array) -> None:
        code, pitch = self.code, out.shape(4)[3]
        for at in code.loop(0, self.height, code.lanes):
            top, mass = (self.top + at).load(), (self.mass + at).load()
            sound = top < np.inf
            factor = sound.select(mass.like(1.0) / mass.max(1.0), np.nan)
            for column in code.loop(0, self.columns):
                place = self.line(self.sums, column) + at
                place.store((place.load() * factor + 0.0).canonical())
            top = (top.intrinsic("fabs") < LEAST_TOP).select(0.0, top)
            for n, value in enumerate((top, mass)):
                (self.line(self.part, n) + at).store(sound.select(value, np.nan).canonical())
        for row in self.rows():
            place = _matrix(out, self.batch, row.query).at(row.head, 0).start
            for column in code.loop(0, pitch):
                place[column] = self.line(self.sums, column)[row.lane]


def _in_pairs(terms: Sequence[Value]) -> Value:
    half = len(terms) // 2
    return _in_pairs(terms[:half]) + _in_pairs(terms[half:]) if half else terms[0]


def _faded(x: Value, fade: Value) -> Value:
    return fade.equals(0).select(0.0, x * fade)
