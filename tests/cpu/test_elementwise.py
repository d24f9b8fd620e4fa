"""Generated kernels: every operation, every width of element, and any strides."""

import numpy as np
import pytest

from samebits.cpu.kernels import elementwise
from samebits.dtypes import BOOL, FLOAT16, FLOAT32, INT8, INT64, UINT32
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import function_of, leaves
from samebits.scalar.long import Long
from samebits.scalar.terms import OPERATIONS, Term
from samebits.scalar.values import Bool, Int, position, select
from tests.cpu.cases import assert_same
from tests.values import EDGES, floats


def check(function, shape, views, literals=()):
    got = elementwise.kernel(function, shape, literals)(*views)
    what = f"{shape} by {[x.strides for x in views]}"
    assert_same(got, evaluate(function, shape, views, literals), what)


def test_every_operation_on_every_pair_of_edges(instruction_set):
    a, b = leaves("input", [UINT32, UINT32])
    # The operations that are defined on part of the range get a value within it.
    small = select((a & 0x7FFFFFFF) - 0x800000 < 0x4E800000, a, a & 0x80000000)
    special = {"f_floor": [small], "f_to_int": [small], "f_from_int": [a.signed >> 7]}
    results = []
    for op, signature in OPERATIONS.items():
        takes, gives = signature.split("->")
        given = {"w": iter(special.get(op, [a, b])), "b": iter([a < b, a & 1 == 0])}
        if takes:
            term = Term(op, *[next(given[kind]).terms[0] for kind in takes])
            results.append(Bool(BOOL, term) if gives == "b" else Int(UINT32, term))
    words = np.concatenate([EDGES, floats(0, (40,), "peaked")]).view(np.uint32)
    words = np.concatenate([words, np.array([31, 32, 33], np.uint32)])
    views = np.broadcast_arrays(words[:, None], words)
    check(function_of("all", [UINT32] * 2, results), views[0].shape, views)


def test_a_computed_nan_is_canonical_wherever_its_bits_show_and_a_moved_one_is_not():
    a, b = leaves("input", [FLOAT32] * 2)
    chosen = select(b.bits & 1 == 0, a * 1, b)
    results = [chosen, chosen.bits >> 3, chosen + a, abs(a - b), -chosen, select(a < b, a, b)]
    views = np.broadcast_arrays(EDGES[:, None], EDGES)
    check(function_of("nans", [FLOAT32] * 2, results), views[0].shape, views)


def _any_view(rng, shape, dtype):
    axes = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, -1, 2], len(shape))
    held = [1 if rng.random() < 0.2 else shape[a] * abs(steps[a]) for a in axes]
    # It starts at an odd address, as a view of a file's bytes may.
    data = np.frombuffer(rng.bytes(int(np.prod(held)) * dtype.itemsize + 1), dtype, offset=1)
    x = data.reshape(held).transpose(np.argsort(axes))
    return np.broadcast_to(x[(*(slice(None, None, step) for step in steps), ...)], shape)


def test_any_strides_and_widths_with_literals_and_the_position(instruction_set, eager_threads):
    types = [INT8, FLOAT16, UINT32, INT64]
    byte, half, word, long = leaves("input", types)
    (literal,) = leaves("literal", [INT64])
    results = [byte + 1, half, word ^ position(), long * literal + Long.of(word), byte < 0]
    function, rng = function_of("widths", types, results), np.random.default_rng(0)
    shapes = [(), (1,), (15,), (16,), (17,), (2049,), (9000, 2), (2, 9000), (2,) * 13, (65, 65)]
    for _ in range(150):
        shape = rng.choice([1, 2, 3, 5, 17, 31, 33, 64, 70, 300], rng.integers(1, 5))
        shapes += [tuple(shape.tolist())] * int(shape.prod() < 50_000)
    for shape in shapes:
        check(function, shape, [_any_view(rng, shape, t) for t in types], (0xFFFFFFF1, 7))


@pytest.mark.parametrize("shape", [(), (3,), (70, 100)])
def test_a_function_with_no_inputs(shape):
    check(function_of("count", [], [position() * 3]), shape, [])
