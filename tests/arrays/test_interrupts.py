"""After an interrupt at any point, every array is right, and nothing hangs."""

import linecache
import signal
import sys
from contextlib import suppress

import numpy as np
import pytest

import samebits as sb
from samebits.resources import ROOT
from samebits.runtime import stream
from tests.values import assert_same_bits, floats

SOURCE = str(ROOT / "src" / "samebits")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(stream, "_BATCH", 4)


@sb.compile
def five_kernels(x):
    return sb.softmax(sb.softmax(x @ x) + x) * 2


def work(x, results):
    """Eager and compiled calls, an upload into reused memory, a read, and a trim."""
    for step in range(3):
        results.append(results[-1] + x * step)
    results.append(five_kernels(results[-1]))
    results.append(results[-1] - np.full(x.shape, 3, "f4"))
    np.asarray(results[-2])
    results.append(x @ results[-1])
    x.device.trim()
    results.append(-results[-1])


def results_of(device, seed, interrupting):
    results = [x := sb.asarray(floats(seed, (5, 5)), device=device)]
    with suppress(KeyboardInterrupt):
        interrupting(lambda: work(x, results))
    return results


def assert_right(results, seed):
    # Work that comes afterwards takes whatever memory the interrupted call gave up.
    later = [sb.asarray(floats(n, (5, 5)), device=results[0].device) + 1 for n in range(3)]
    for got, wanted in zip(results, results_of("cpu", seed, lambda run: run()), strict=False):
        assert_same_bits(got, wanted, f"seed {seed}")
    assert_same_bits(np.array(later), np.array([floats(n, (5, 5)) + 1 for n in range(3)]))


def at_line(number):
    """Raises before that line of the library's, if so many are run."""

    def interrupting(run):
        left = number

        def trace(frame, event, _):
            nonlocal left
            if not frame.f_code.co_filename.startswith(SOURCE):
                return None
            # No interrupt can come between the end of a block and its C lock's release.
            left -= event == "line" and not is_with(frame)
            if left < 0:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            run()
        finally:
            sys.settrace(None)

    return interrupting


def is_with(frame):
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")


def test_an_interrupt_before_each_line(fresh):
    whole = len(results_of(fresh, 0, lambda run: run()))
    lengths = []
    while whole not in lengths[-1:]:
        seed = len(lengths)
        results = results_of(fresh, seed, at_line(seed))
        assert_right(results, seed)
        lengths.append(len(results))
    assert set(lengths) == set(range(1, whole + 1))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_real_signals_also_while_the_adapter_is_waited_for(fresh):
    def within(seconds):
        def interrupting(run):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                run()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)

        return interrupting

    whole = len(results_of(fresh, 0, lambda run: run()))
    before, cut_short = signal.signal(signal.SIGALRM, signal.default_int_handler), 0
    try:
        for seed, seconds in enumerate(np.geomspace(1e-5, 1e-2, 150)):
            results = results_of(fresh, seed, within(seconds))
            assert_right(results, seed)
            cut_short += len(results) < whole
    finally:
        signal.signal(signal.SIGALRM, before)
    assert cut_short
