"""Seeded calls of each operation, and their comparison with the reference."""

import itertools
import operator
from typing import get_args

import numpy as np

import samebits as sb
from samebits.arrays.array import apply
from samebits.kernels import attention, matmul
from samebits.ops import primitives
from samebits.runtime.memory import Pool
from tests.values import FLAVOURS, assert_same_bits, floats

ORDERS = ("tree", "chain", "butterfly")
SIZES = (0, 1, 2, 3, 4, 5, 7, 16, 31, 33, 63, 64, 65, 100, 127, 129, 200, 257)

_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "transpose": operator.attrgetter("T"),
}


def run(device, name, *values, **options):
    function = _OPERATORS.get(name) or getattr(sb, name)
    result = function(*(sb.asarray(x, device=device) for x in values), **options)
    assert result.device is (sb.device(device) if isinstance(device, str) else device)
    return np.asarray(result)


def agree(device, name, *values, note="", **options):
    what = f"{name} of {[x.shape for x in values]} {options} {note} on {device.name}"
    assert_same_bits(
        run(device, name, *values, **options), run("reference", name, *values, **options), what
    )


def soiling(device, word):
    """A `take` for the device's pool, which fills each block with a word before it lends it."""

    def lease(size):
        leased = Pool.take(device._stream.pool, size)
        device._stream.write(leased.block, np.full(leased.block.size // 4, word, np.uint32))
        return leased

    return lease


VARIANTS = {"matmul": get_args(matmul.Variant), "attention": get_args(attention.Variant)}


def agree_in_each_variant(device, name, *values, note=""):
    """Each kernel, whatever size it is meant for."""
    wanted = run("reference", name, *values)
    operands = [sb.asarray(x, device=device) for x in values]
    for variant in VARIANTS[name]:
        got = apply(primitives()[name], operands, variant=variant)
        what = f"{variant} {name} of {[x.shape for x in values]} {note} on {device.name}"
        assert_same_bits(got, wanted, what)


def _size(rng, most=257, least=0):
    return int(rng.choice([n for n in SIZES if least <= n <= most]))


def _any_shape(rng):
    return tuple(_size(rng, most) for most in (5, 16, 257)[rng.integers(4) :])


def _broadcast(rng):
    shape = _any_shape(rng)

    def part():
        kept = shape[rng.choice([0, 0, rng.integers(len(shape) + 1)]) :]
        return tuple(1 if rng.random() < 0.25 else n for n in kept)

    return [part(), part()], {}


def _sum(rng):
    shape = _any_shape(rng)
    axis = int(rng.integers(-len(shape), len(shape))) if shape and rng.random() < 0.7 else None
    return [shape], {"axis": axis}


def _product(rng):
    m, k, n = (_size(rng, 129) for _ in range(3))
    return [(m, k), (k, n)], {}


def _rows(vectors):
    def draw(rng):
        shape = (_size(rng, 33), _size(rng))
        if rng.random() < 0.25:
            shape = (_size(rng, 4, 1), int(rng.choice([1600, 2048, 4096, 4200, 8300])))
        options = {"order": str(rng.choice(ORDERS))}
        if vectors:
            options["eps"] = float(rng.choice([1e-5, 1e-5, 0, 1e-42, 1e38]))
        return [shape, *[shape[-1:]] * vectors], options

    return draw


def _rope(rng):
    shape = (_size(rng, 16), _size(rng, 5, 1), 2 * _size(rng, 33, 1))
    base, offset = rng.choice([1, 1e4, 1e6, 3e38]), rng.choice([0, 5, 131000])
    return [shape], {"base": float(base), "offset": int(offset)}


def _attention(rng):
    queries, groups, width = (
        _size(rng, 33),
        _size(rng, 2, 1),
        int(rng.choice([1, 6, 24, 64, 64, 128])),
    )
    keys = (queries + int(rng.choice([0, 0, 1, 70])), groups, width)
    return [(queries, groups * _size(rng, 3, 1), width), keys, keys], {}


DRAWS = {
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "maximum", "minimum"), _broadcast),
    **dict.fromkeys(
        ("negative", "exp", "sigmoid", "sqrt", "transpose"), lambda rng: ([_any_shape(rng)], {})
    ),
    "sum": _sum,
    "matmul": _product,
    "softmax": _rows(0),
    "rmsnorm": _rows(1),
    "layernorm": _rows(2),
    "rope": _rope,
    "attention": _attention,
}


def draws(name, seed, rounds):
    """Each flavour is first that of all the operands, and in the next round that of only one."""
    for round_, (number, flavour) in itertools.product(range(rounds), enumerate(FLAVOURS)):
        key = [seed, round_, number, *name.encode()]
        rng = np.random.default_rng(key)
        shapes, options = DRAWS[name](rng)
        odd = rng.integers(len(shapes))
        values = [
            floats([*key, at], shape, "ordinary" if round_ % 2 and at != odd else flavour)
            for at, shape in enumerate(shapes)
        ]
        yield values, options, f"{flavour}, key {key[:3]}"


def agree_on_every_flavour(device, name, seed, rounds=2):
    for values, options, note in draws(name, seed, rounds):
        agree(device, name, *values, note=note, **options)
