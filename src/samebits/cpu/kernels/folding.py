"""The softmax and the norms of `sb.nn`. An item is a row. Their scalar functions are passed in."""

import operator
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.functions import apply
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import FLOAT, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32
from samebits.reference import folding as reference
from samebits.reference.folding import BLOCK, Steps
from samebits.reference.words import Floats, to_f32

# Gives the vector of a row that starts at an index, under a mask.
Vectors = Callable[[Value, Value | None], Value]

# The steps as definitions, and as functions of NumPy arrays.
Forms = tuple[Steps, Steps]

_MAGNITUDE = 0x7FFFFFFF


def softmax(forms: Forms, x: Floats, *, log: bool) -> Floats:
    return _softmax(machine.target(), forms, log)(x)


def norm(
    forms: Forms, x: Floats, *vectors: Floats, centred: bool, biased: bool, eps: float
) -> Floats:
    return _norm(machine.target(), forms, centred, len(vectors) > biased, biased)(eps, x, *vectors)


def moments(forms: Forms, x: Floats, *, centred: bool) -> Floats:
    return _moments(machine.target(), forms, centred)(x)


def _run(routine: Routine, x: Floats, *others: Floats | int, each: int = 0) -> Floats:
    width = x.shape[-1]
    out = memory.empty((*x.shape[:-1], each or width), FLOAT32)
    scratch = 4 * (BLOCK + parts(width, BLOCK))
    routine(x.size // width, 60 + width, width, row_major(x), out, *others, scratch=scratch)
    return out


def _trial_rows() -> list[Floats]:
    return [trials.hard(3, 24, 147), trials.hard(4, 2, BLOCK + 70)]


def _words(row: Pointer, at: Value, mask: Value | None) -> Value:
    return (row + at).view(WORD).load(mask=mask)


def _greatest(code: Body, width: Value, least: int, keys: Vectors) -> Value:
    """Of signed words."""
    tops = Variable(code.constant(least, WORD, code.lanes))
    for at, mask in code.across(width):
        key = keys(at, mask)
        tops.value = tops.value.max(key if mask is None else mask.select(key, least))
    return tops.value.folded(Value.max)


def _fold_blocks(code: Body, width: Value, terms: Vectors, totals: Pointer) -> None:
    """Writes each block's sum. A block's terms wait in the scratch memory."""
    room, lanes = code.scratch, code.lanes
    for start in code.loop(0, width, BLOCK):
        length = (width - start).min(BLOCK)
        for at, mask in code.across(length):
            term = terms(start + at, mask)
            (room + at).store(term if mask is None else mask.select(term, 0))
        left = Variable(length)
        going = Variable(length > lanes)
        with code.repeat(going):
            half = code.index(1) << (left.value - 1).leading_zeros() * -1 + 63
            for at in code.loop(half, left.value, lanes):
                lower = room + (at - half)
                lower.store(lower.load() + (room + at).load())
            left.value, going.value = half, half > lanes
        totals[start // BLOCK] = room.load().folded(operator.add)


def _total(code: Body, width: Value, terms: Vectors) -> Value:
    totals = code.scratch + BLOCK
    _fold_blocks(code, width, terms, totals)
    left, going = Variable(width), Variable(width > BLOCK)
    with code.repeat(going):
        count = (left.value + (BLOCK - 1)) // BLOCK
        _fold_blocks(code, count, lambda at, mask: (totals + at).load(mask=mask), totals)
        left.value, going.value = count, count > BLOCK
    return totals[0]


def _rank(word: Value) -> Value:
    """Rises with the value, as a signed word. It is its own inverse."""
    return word ^ word.apply("ashr", 31) & _MAGNITUDE


def height_of(word: Value) -> Value:
    """A rank in which the NaNs below -inf have wrapped round to the top."""
    return _rank(word) - 0x7FFFFF


def of_height(height: Value) -> Value:
    return _rank(height + 0x7FFFFF)


@cache
def _softmax(target: Target, forms: Forms, log: bool) -> Callable[[Floats], Floats]:
    code, steps = Body(target), forms[0]
    width, x, out = code.number(), code.array(), code.array()

    def write_row(row: Pointer, results: Pointer) -> None:
        values = partial(_words, row)
        top = of_height(_greatest(code, width, -(2**31), lambda *place: height_of(values(*place))))

        def terms(at: Value, mask: Value | None) -> Value:
            (term,) = apply(steps.term, values(at, mask), top)
            if not log:
                (results + at).store(term, mask)
            return term

        (scale,) = apply(steps.log_scale if log else steps.scale, _total(code, width, terms), top)
        for at, mask in code.across(width):
            if log:
                (result,) = apply(steps.log_share, values(at, mask), top, scale)
            else:
                (result,) = apply(steps.share, _words(results, at, mask), scale)
            (results + at).store(result, mask)

    for item in code.items():
        write_row(x + item * width, out + item * width)
    run, wanted = partial(_run, Routine(code)), partial(reference.softmax, forms[1], log=log)
    return trials.tested("nn.softmax", run, wanted, [[rows] for rows in _trial_rows()])


def _centred(
    code: Body, steps: Steps, centred: bool, width: Value, row: Pointer, kept: Pointer | None
) -> tuple[Value, ...]:
    """The row's peak, pivot, mean offset and variance. Its offsets are left in `kept`, if given."""
    peak = _greatest(code, width, 0, lambda *place: _words(row, *place) & _MAGNITUDE)
    count, pivot = width.cast("sitofp", FLOAT), code.constant(0, FLOAT)
    offset = pivot

    def offsets(at: Value, mask: Value | None) -> Value:
        (value,) = apply(steps.rescaled, _words(row, at, mask), peak)
        value -= pivot
        if kept:
            (kept + at).store(value, mask)
        return value

    def squares(at: Value, mask: Value | None) -> Value:
        value = ((kept + at).load(mask=mask) if kept and centred else offsets(at, mask)) - offset
        return value * value

    if centred:
        (pivot,) = apply(steps.rescaled, row.view(WORD)[0], peak)
        (offset,) = apply(steps.average, _total(code, width, offsets), count)
    return peak, pivot, offset, *apply(steps.average, _total(code, width, squares), count)


@lru_cache(64)
def _bits(eps: float) -> int:
    return int(to_f32(eps).view(np.uint32)) & _MAGNITUDE


@cache
def _norm(
    target: Target, forms: Forms, centred: bool, weighted: bool, biased: bool
) -> Callable[..., Floats]:
    code, steps = Body(target), forms[0]
    width, x, out, eps = code.number(), code.array(), code.array(), code.number()
    vectors = [code.array() for _ in range(weighted + biased)]
    for item in code.items():
        results = out + item * width
        peak, _, offset, variance = _centred(code, steps, centred, width, x + item * width, results)
        first, second = apply(steps.factors, peak, variance, eps.to(WORD))
        for at, mask in code.across(width):
            result = ((results + at).load(mask=mask) - offset) * first * second
            if weighted:
                result *= (vectors[0] + at).load(mask=mask)
            if biased:
                result += (vectors[-1] + at).load(mask=mask)
            (results + at).store((result + 0).canonical(), mask)
    routine = Routine(code)

    def run(eps: float, x: Floats, *vectors: Floats) -> Floats:
        return _run(routine, x, _bits(eps), *map(row_major, vectors))

    def wanted(eps: float, *arrays: Floats) -> Floats:
        return reference.norm(forms[1], *arrays, centred=centred, biased=biased, eps=eps)

    tries = zip((1e-5, 0.0), _trial_rows(), strict=True)
    calls = [(eps, rows, *rows[: len(vectors)]) for eps, rows in tries]
    return trials.tested("nn's norm", run, wanted, calls)


@cache
def _moments(target: Target, forms: Forms, centred: bool) -> Callable[[Floats], Floats]:
    code, steps = Body(target), forms[0]
    width, x, out = code.number(), code.array(), code.array()
    for item in code.items():
        facts = _centred(code, steps, centred, width, x + item * width, None)
        out[2 * item], out[2 * item + 1] = apply(steps.moments, *facts)
    run = partial(_run, Routine(code), each=2)
    wanted = partial(reference.moments, forms[1], centred=centred)
    return trials.tested("nn.moments", run, wanted, [[rows] for rows in _trial_rows()])
