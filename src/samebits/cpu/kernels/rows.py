"""One Digest's softmax and norms. An item is a row. Their scalar functions are passed in."""

import operator
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.functions import Definition, apply
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.packing import clear
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import FLOAT, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32
from samebits.reference import ops as reference
from samebits.reference.orders import LANES
from samebits.reference.words import Floats, to_f32

# Gives the vector of a row that starts at an index, under a mask.
Vectors = Callable[[Value, Value | None], Value]

_EPS = 1e-5


def softmax(exp: Definition, recip: Definition, x: Floats, *, order: str = "tree") -> Floats:
    return _softmax(machine.target(), exp, recip, order)(x)


def norm(
    recip: Definition,
    rsqrt: Definition,
    x: Floats,
    *vectors: Floats,
    eps: float = _EPS,
    order: str = "tree",
) -> Floats:
    """`rmsnorm` with a weight alone, and `layernorm` with a bias too."""
    return _norm(machine.target(), recip, rsqrt, order, len(vectors) == 2)(eps, x, *vectors)


def _run(routine: Routine, x: Floats, *others: Floats | int) -> Floats:
    out, width = memory.empty(x.shape, FLOAT32), x.shape[-1]
    routine(x.size // width, 40 + width // 2, width, row_major(x), out, *others)
    return out


def _trial_rows() -> Floats:
    return trials.hard(3, 24, 2 * LANES + 19)


def _total(code: Body, order: str, width: Value, terms: Vectors) -> Value:
    """A row's sum. A lane outside the mask adds +0, which changes no chain: none is ever -0."""
    chain, lanes = Variable(code.constant(0, FLOAT)), code.stack(FLOAT, LANES)
    clear(lanes, LANES)
    for at, mask in code.across(width):
        term = terms(at, mask) if mask is None else mask.select(terms(at, mask), 0)
        if order == "chain":
            for lane in range(code.lanes):
                chain.value += term.lane(lane)
        else:
            place = lanes + (at & LANES - 1)
            place.store(place.load() + term)
    if order == "chain":
        return chain.value
    turned, half = lanes.load(LANES).shuffled([*range(1, LANES), 0]), LANES // 2
    if order == "tree":
        return turned.folded(operator.add)
    low, high = (turned.shuffled(range(n, n + half)).folded(operator.add) for n in (0, half))
    return low + high


def _read(row: Pointer, at: Value, mask: Value | None) -> Value:
    return (row + at).load(mask=mask)


@cache
def _softmax(
    target: Target, exp: Definition, recip: Definition, order: str
) -> Callable[[Floats], Floats]:
    code = Body(target)
    width, x, out = code.number(), code.array(), code.array()

    def write_row(row: Pointer, results: Pointer) -> None:
        # This maximum passes over a NaN, which still reaches every result through the sum.
        tops = Variable(code.constant(-np.inf, FLOAT, code.lanes))
        for at, mask in code.across(width):
            values = _read(row, at, mask)
            tops.value = tops.value.max(values if mask is None else mask.select(values, -np.inf))
        top = tops.value.folded(Value.max)

        def weights(at: Value, mask: Value | None) -> Value:
            (e,) = apply(exp, _read(row, at, mask) - top)
            (results + at).store(e, mask)
            return e

        total = _total(code, order, width, weights)
        scale = total.equals(1).select(total, *apply(recip, total))
        for at, mask in code.across(width):
            (results + at).store((_read(results, at, mask) * scale).canonical(), mask)

    for item in code.items():
        write_row(x + item * width, out + item * width)
    run, wanted = partial(_run, Routine(code)), partial(reference.softmax, order=order)
    return trials.tested(f"softmax ({order})", run, wanted, [[_trial_rows()]])


@lru_cache(64)
def _bits(eps: float) -> int:
    """A zero's sign is dropped, since it is added to a sum that is never -0."""
    return int(to_f32(eps).view(np.uint32)) & 0x7FFFFFFF


@cache
def _norm(
    target: Target, recip: Definition, rsqrt: Definition, order: str, centred: bool
) -> Callable[..., Floats]:
    code = Body(target)
    width, x, out, eps = code.number(), code.array(), code.array(), code.number()
    weight, *bias = (code.array() for _ in range(1 + centred))
    (share,) = apply(recip, width.cast("sitofp", FLOAT))

    def write_row(row: Pointer, results: Pointer) -> None:
        mean = _total(code, order, width, partial(_read, row)) * share if centred else None

        def values(at: Value, mask: Value | None) -> Value:
            return _read(row, at, mask) if mean is None else _read(row, at, mask) - mean

        squares = _total(code, order, width, lambda at, mask: (y := values(at, mask)) * y)
        (scale,) = apply(rsqrt, squares * share + eps.to(WORD).view(FLOAT))
        for at, mask in code.across(width):
            result = (values(at, mask) * scale) * _read(weight, at, mask)
            if centred:
                result += _read(bias[0], at, mask)
            (results + at).store(result.canonical(), mask)

    for item in code.items():
        write_row(x + item * width, out + item * width)
    routine = Routine(code)

    def run(eps: float, x: Floats, *vectors: Floats) -> Floats:
        return _run(routine, x, _bits(eps), *map(row_major, vectors))

    def wanted(eps: float, *arrays: Floats) -> Floats:
        operation: Callable[..., Floats] = getattr(reference, name)
        return operation(*arrays, eps=eps, order=order)

    name, rows = "layernorm" if centred else "rmsnorm", _trial_rows()
    calls = [(eps, rows, *rows[: 1 + centred]) for eps in (_EPS, 0.0)]
    return trials.tested(f"{name} ({order})", run, wanted, calls)
