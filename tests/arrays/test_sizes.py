"""Work that is past a driver's cap on loops, past one binding, or past one axis of workgroups."""

import hashlib
import sys
from functools import partial

import numpy as np
import pytest

import samebits as sb
from samebits.kernels.program import BINDING_WORDS, Program
from tests.arrays.calls import ORDERS, agree, run
from tests.graphs import append
from tests.values import assert_same_bits, floats

# Mesa 22.3 silently leaves its loops after 65535 iterations.
LONG = 70001


def hard(seed, shape):
    """Ordinary values, with a subnormal near the end to send that part down the guarded path."""
    x = floats(seed, shape)
    x.reshape(-1)[-2] = 1e-40
    return x


def test_a_long_product(one_gpu):
    a, b = hard(1, (2, LONG)), floats(2, (LONG, 3))
    agree(one_gpu, "matmul", a, b)
    agree(one_gpu, "matmul", a[:1], b)
    agree(one_gpu, "matmul_q16", a.view("i4"), b.view("i4"))


@pytest.mark.parametrize("order", ORDERS)
def test_long_rows(one_gpu, soil, order):
    soil(one_gpu, 0x7F123456)
    x, w = hard(3, (2, LONG)), floats(4, (LONG,))
    agree(one_gpu, "softmax", x * np.float32([[1], [30]]), order=order)
    agree(one_gpu, "rmsnorm", x, w, order=order)
    agree(one_gpu, "layernorm", x, w, w, order=order)


def test_a_row_whose_lanes_are_each_past_the_cap(one_gpu):
    agree(one_gpu, "softmax", hard(5, (64 * LONG,)))


def test_many_keys_and_a_wide_head(one_gpu):
    agree(
        one_gpu, "attention", floats(6, (2, 1, 2)), floats(7, (LONG, 1, 2)), hard(8, (LONG, 1, 2))
    )
    agree(one_gpu, "attention", *(hard(seed, (1, 1, 32768)) for seed in range(3)))


def test_long_sums(gpu):
    x = floats(9, (LONG, 3), "cancelling")
    for axis in (None, 0, 1):
        agree(gpu, "sum", x, axis=axis)


def test_a_long_message(one_gpu):
    data = np.random.default_rng(10).bytes(LONG * 3)
    assert sb.sha256(data, device=one_gpu) == hashlib.sha256(data).hexdigest()


def test_work_is_split_at_the_limit_of_workgroups(fresh, monkeypatch):
    for name, module in sys.modules.items():
        if name.startswith("samebits.kernels.") and hasattr(module, "MAX_WORKGROUPS"):
            monkeypatch.setattr(module, "MAX_WORKGROUPS", 5)
    x = hard(11, (700, 2))
    for name, values in {
        "softmax": [x[-23:]],
        "matmul": [x, floats(12, (2, 40))],
        "attention": [x[-23:].reshape(23, 1, 2)] * 3,
    }.items():
        agree(fresh, name, *values)
        timed = fresh.stopwatch(partial(run, fresh, name, *values))
        assert len(timed.dispatches) > 2
        assert max(max(d.workgroups) for d in timed.dispatches) <= 5


HUGE = [
    ("add", [(3, 1 << 27), (3, 1)], {}),
    ("transpose", [(1 << 26, 3)], {}),
    ("transpose", [(3, 1 << 26)], {}),
    ("sum", [(1 << 29,)], {}),
    *[("sum", [s], {"axis": a}) for s in ((1 << 26, 3), (3, 1 << 26)) for a in (0, 1)],
    *[
        (name, [(m, k), (k, n)], {})
        for name in ("matmul", "matmul_q16")
        for m, k, n in [(1 << 24, 3, 40), (40, 3, 1 << 24), (1 << 24, 3, 1), (40, 1 << 22, 40)]
    ],
    ("softmax", [(1 << 24, 3)], {}),
    ("layernorm", [(3, 1 << 24), (1 << 24,), (1 << 24,)], {}),
    ("rope", [(1 << 17, 256, 2)], {}),
    ("rope", [(1, 1 << 25, 2)], {}),
    ("attention", [(1, LONG, 2)] * 3, {}),
    ("attention", [(LONG, 8, 64)] * 3, {}),
    ("uniform", [], {"shape": (1 << 29) + 1, "key": (0, 0)}),
]


@pytest.mark.parametrize(("name", "shapes", "options"), HUGE, ids=str)
def test_huge_work_keeps_to_webgpus_default_limits(name, shapes, options):
    program = Program("auto")
    append(program, name, *shapes, **options)
    sizes = {name: buffer.size for name, buffer in program.buffers.items()}
    assert program.dispatches
    for dispatch in program.dispatches:
        assert 0 < min(dispatch.workgroups) <= max(dispatch.workgroups) <= 65535
        for b in dispatch.bindings:
            assert b.offset % 256 == 0 and 0 < b.size <= min(128 << 20, sizes[b.buffer] - b.offset)


PAST_A_NARROW_BINDING = [
    ("add", [(9001,), (9001,)], {}),
    ("multiply", [(3, 1, 5001), (4, 1)], {}),
    ("divide", [(5001, 1), (3,)], {}),
    ("exp", [(9001,)], {}),
    ("transpose", [(101, 103)], {}),
    ("transpose", [(3, 5001)], {}),
    ("transpose", [(3, 2, 5001)], {}),
    ("sum", [(9001,)], {}),
    ("sum", [(3, 5001)], {"axis": 0}),
    ("sum", [(3, 5001)], {"axis": 1}),
    ("sum", [(7, 41, 43)], {"axis": 1}),
    ("matmul", [(101, 103), (103, 107)], {}),
    ("matmul", [(2, 5001), (5001, 3)], {}),
    ("matmul", [(1, 3), (3, 5001)], {}),
    ("softmax", [(101, 103)], {}),
    ("rmsnorm", [(101, 103), (103,)], {"order": "chain"}),
    ("layernorm", [(101, 103), (103,), (103,)], {}),
    ("softmax", [(2, 5001)], {}),
    ("rmsnorm", [(2, 5001), (5001,)], {}),
    ("layernorm", [(2, 5001), (5001,), (5001,)], {"order": "butterfly"}),
    ("rope", [(101, 5, 22)], {"offset": 9}),
    ("rope", [(2, 301, 22)], {}),
    ("attention", [(75, 4, 24), (101, 2, 24), (101, 2, 24)], {}),
]


@pytest.mark.parametrize(("name", "shapes", "options"), PAST_A_NARROW_BINDING, ids=str)
def test_arrays_are_split_between_bindings(narrow, soil, name, shapes, options):
    for flavour, word in (("ordinary", 0x7F123456), ("sprinkled", 0)):
        soil(narrow, word)
        values = [floats(seed, shape, flavour) for seed, shape in enumerate(shapes)]
        agree(narrow, name, *values, note=flavour, **options)


def test_integer_work_is_split_between_bindings(narrow):
    a = floats(13, (101, 103), "bits").view("i4")
    agree(narrow, "matmul_q16", a, a.T)
    assert_same_bits(sb.asarray(a, device=narrow)[::-1], a[::-1])
    assert sb.sha256(a, device=narrow) == sb.digest(a)
    options = {"key": (1, 2), "counter": 2**64 - 1500}
    for function in (sb.philox, sb.uniform):
        wanted = function(9001, **options, device="cpu")
        assert_same_bits(function(9001, **options, device=narrow), wanted)


def test_an_array_past_a_real_binding(fresh):
    rows = BINDING_WORDS // 4096 + 1
    x = sb.uniform((rows, 4096), key=(1, 2), device=fresh)
    ends = [0, rows - 2, rows - 1]
    wanted = [sb.uniform(4096, key=(1, 2), counter=1024 * row, device="cpu") for row in ends]
    assert_same_bits((x * x)[ends], np.square(np.array(wanted)))
