"""The compiled CPU in a process: its settings, threads, memory, forks and interrupts."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from samebits.cpu import memory, threads
from samebits.dtypes import FLOAT32
from samebits.errors import DeviceError, InputError
from samebits.resources import ROOT
from tests.cpu.cases import SEEDED, P, case, check, compiled, graph_of


def run(script, **environment):
    """Runs a script in a new Python, which must end cleanly and say nothing."""
    start = "import os, signal, sys, threading, time\nfrom tests.cpu.cases import *\n"
    done = subprocess.run(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", start + textwrap.dedent(script)],
        cwd=ROOT,
        env=os.environ | {"SAMEBITS_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"} | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_no_compiler_is_loaded_until_a_kernel_is_needed():
    run("""
        with cpu.default_modes():
            case("rope")
        assert "llvmlite" not in sys.modules
        check("rope")
        assert "llvmlite" in sys.modules
    """)


def test_kernels_are_compiled_and_tested_rightly_from_a_thread_in_other_modes():
    run("""
        from tests.cpu.test_bits import mode

        for name in SEEDED:
            case(name)
        with mode("up"), mode("flushing"):
            for name in SEEDED:
                check(name)
    """)


def test_the_reference_has_its_bits_in_a_thread_and_when_numpy_is_asked_for_its_old_types():
    run(
        """
        check("rope")
        case.cache_clear()
        thread = threading.Thread(target=check, args=["rope"])
        thread.start(), thread.join()
        """,
        NPY_PROMOTION_STATE="legacy",
        PYTHONWARNINGS="ignore:NPY_PROMOTION_STATE",
    )


def test_no_kernel_reaches_outside_its_arrays():
    """Each operand, result and scratch array lies against a page that cannot be touched."""
    run("""
        import ctypes, math, mmap
        from samebits.cpu import memory
        from samebits.graph.layout import Layout

        def fenced(shape, dtype):
            count, page = math.prod(shape), mmap.PAGESIZE
            size = count * dtype.itemsize
            room = np.frombuffer(mmap.mmap(-1, size + -size % page + 2 * page), np.uint8)
            for fence in (room[:page], room[-page:]):
                assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), page, 0) == 0
            start = page + at_end * (-size % page)
            return room[start : start + size].view(dtype).reshape(shape)

        def read(layout, values, read=Layout.read):
            moved = fenced(values.shape, values.dtype)
            moved[...] = values
            return read(layout, moved)

        for name in SEEDED:
            case(name)
        memory.empty, Layout.read = fenced, read
        for at_end in (False, True):
            for name in SEEDED:
                check(name)
    """)


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5", "1025", "²", "9" * 5000])
def test_a_bad_thread_count_is_refused(text, monkeypatch):
    monkeypatch.setenv("SAMEBITS_THREADS", text)
    with pytest.raises(InputError, match="SAMEBITS_THREADS must be a whole number from 1 to 1024"):
        check("rope")


def test_the_default_is_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("SAMEBITS_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 5}, raising=False)
    assert threads.count() == 3


def test_only_large_work_starts_threads_and_no_more_than_asked():
    run("""
        def others():
            time.sleep(0.1)  # The compiler's thread ends.
            return len(os.listdir("/proc/self/task")) - 1

        compiled(graph_of(lambda trace: trace(P["exp"], floats(1, (4096,)))))()
        assert others() == 0
        check("products")
        assert others() == 2
    """)


def test_python_threads_may_call_at_once(eager_threads):
    for name in SEEDED:
        case(name)
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(check, [*SEEDED] * 4))) == 4 * len(SEEDED)


def test_a_child_works_though_it_was_forked_in_the_middle_of_other_calls():
    run("""
        def busy():
            for name in EXAMPLES:
                check("products"), check(name)

        check("products"), case("rope")
        threading.Thread(target=busy, daemon=True).start()
        for _ in range(5):
            time.sleep(0.03)
            if (child := os.fork()) == 0:
                signal.alarm(60)
                check("products"), check("rope")
                os._exit(0 if len(os.listdir("/proc/self/task")) >= 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_interrupts_while_compiling_and_running_leave_everything_working():
    run("""
        def interrupt(*_):
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        # Python reports and drops an interrupt that lands in a finaliser.
        sys.unraisablehook = lambda _: None
        names, rng, caught = ["products", "fused", "attention"], np.random.default_rng(0), 0
        for name in names:
            case(name)
        for turn in range(60):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 0.02))
                check(names[turn % 3])
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                caught += 1
        assert caught > 5
        for name in names:
            check(name)
    """)


def test_an_interrupt_stops_a_long_product():
    run("""
        def endless(trace):
            x = trace.constant(np.ones(1, np.float32))
            a = x._replace(layout=x.layout.broadcast((4096, 2**16)))
            return [trace(P["matmul"], a, a.T)]

        check("products")
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            compiled(graph_of(endless))()
            sys.exit("it was not interrupted")
        except KeyboardInterrupt:
            check("products")
    """)


@pytest.mark.parametrize("size", [2**58, 2**70])
def test_running_out_of_memory_is_a_device_error(size):
    with pytest.raises(DeviceError, match="out of memory for uniform"):
        compiled(graph_of(lambda trace: trace(P["uniform"], shape=(size,), key=(1, 2))))()


def test_a_block_is_used_again_only_when_no_view_of_it_is_left():
    shape = (333, 1000)
    first = memory.empty(shape, FLOAT32)
    address = first.ctypes.data
    views = [first.T[1:], np.ndarray((2,), np.uint32, first), memoryview(first)]
    del first
    others = []
    while views:
        others.append(memory.empty(shape, FLOAT32))
        assert others[-1].ctypes.data != address
        views.pop()
    assert memory.empty(shape, FLOAT32).ctypes.data == address


def test_the_blocks_that_are_kept_are_bounded():
    for millions in range(1, 30):
        memory.empty((millions, 10**6), FLOAT32)
        assert 0 < sum(len(block) for _, block in memory._lent.values()) <= memory.MOST_BYTES
