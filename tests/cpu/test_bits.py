"""The compiled CPU gives the reference's bits, whatever its instructions, threads and modes."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pytest

from samebits import cpu
from samebits.cpu import machine, modes, routine
from samebits.cpu.kernels import matmul
from samebits.errors import InputError
from samebits.reference import ops as reference
from samebits.reference.words import mode_fault
from tests.cpu.cases import EXAMPLES, SEEDED, P, case, check, compiled, graph_of
from tests.values import assert_same_bits, floats


@pytest.mark.parametrize("name", [*EXAMPLES, *SEEDED])
def test_each_instruction_set_gives_the_references_bits(name, instruction_set):
    check(name)


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_the_thread_count_changes_no_bit(threads, eager_threads, monkeypatch):
    monkeypatch.setenv("SAMEBITS_THREADS", str(threads))
    for name in SEEDED:
        check(name)


def test_work_cut_into_many_calls_gives_the_same_bits(eager_threads, monkeypatch):
    monkeypatch.setattr(routine, "LONGEST_CALL", 5000)
    for name in SEEDED:
        check(name)


# The bits to set in MXCSR and in FPCR.
MODES = {
    "down": {"x86": 0x2000, "arm": 2 << 22},
    "up": {"x86": 0x4000, "arm": 1 << 22},
    "to-zero": {"x86": 0x6000, "arm": 3 << 22},
    "flushing": {"x86": 0x8040, "arm": 1 << 24},
}


@contextmanager
def mode(name):
    read, write = modes.register()
    before = read()
    write(before | MODES[name][machine.target().family])
    try:
        yield
    finally:
        write(before)


@pytest.mark.parametrize("name", MODES)
def test_the_callers_modes_change_no_bit_and_are_kept(name, eager_threads):
    names = [*SEEDED, "sum-record-edges"]
    for each in names:
        case(each)
    with mode(name):
        fault = mode_fault()
        assert fault
        for each in names:
            check(each)
        assert mode_fault() == fault


def test_default_modes_undo_the_c_librarys_rounding_for_a_while():
    libm = ctypes.CDLL(None)
    assert libm.fesetround({"x86": 0xC00, "arm": 3 << 22}[machine.target().family]) == 0
    try:
        with pytest.raises(KeyError), cpu.default_modes():
            assert mode_fault() is None
            raise KeyError
        assert "round" in mode_fault()
    finally:
        libm.fesetround(0)


def _by_blocks(a, b):
    blocks = [slice(k, k + matmul.BLOCK) for k in range(0, len(b), matmul.BLOCK)]
    total = np.float32(0)
    for block in blocks:
        total = reference.add(total, reference.matmul(a[:, block], b[block]))
    return total


@pytest.mark.parametrize("rows", [2, 30])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_takes_stacks_and_another_summation(rows, transposed):
    summation = matmul.CHAIN._replace(name="blocks", restarts=True, reference=_by_blocks)
    a, b = floats(1, (3, rows, 600)), floats(2, (3, 600, 70))
    got = matmul.product(summation, a, b.mT.copy().mT if transposed else b)
    assert_same_bits(got, np.stack(list(map(_by_blocks, a, b))))


@pytest.mark.parametrize("span", [(0, 0), (2, 3), (4, 1), (2**32 - 1, 2)])
def test_a_span_outside_the_keys_is_refused_and_never_read(span):
    q, k, spans = floats(1, (1, 1, 4)), floats(2, (4, 1, 4)), np.array([span], np.uint32)
    with pytest.raises(InputError, match="span"):
        compiled(graph_of(lambda trace: trace(P["attention"], q, k, k, spans)))()
