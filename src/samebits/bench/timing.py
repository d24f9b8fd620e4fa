"""Times several things in turns, so that a change of clock speed or load falls on all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

# Does its work that many times, waits for it, and returns the seconds that took.
Timer = Callable[[int], float]

_ROUNDS = 5
_BATCH_SECONDS = 0.02
_MOST_REPEATS = 2000

# Once the rounds have taken this long there are no more, which is for the slowest adapters.
_PATIENCE_SECONDS = 2.0


@dataclass(frozen=True)
class Timing:
    """Seconds a call, in the median batch and at the extremes."""

    seconds: float
    least: float
    most: float
    batches: int
    repeats: int


def calls(work: Callable[[], object], synchronize: Callable[[], None]) -> Timer:
    """A timer by the host's clock, which counts all that a caller would wait for."""

    def timer(repeats: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        synchronize()
        return time.perf_counter() - start

    return timer


def in_turns(timers: Mapping[str, Timer]) -> dict[str, Timing]:
    repeats = {name: _warm_up(timer) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    deadline = time.perf_counter() + _PATIENCE_SECONDS
    for _ in range(_ROUNDS):
        for name, timer in timers.items():
            samples[name].append(timer(repeats[name]) / repeats[name])
        if time.perf_counter() > deadline:
            break
    return {
        name: Timing(statistics.median(times), min(times), max(times), len(times), repeats[name])
        for name, times in samples.items()
    }


def _warm_up(timer: Timer) -> int:
    """How many repeats make a batch long enough to hide the cost of waiting for it."""
    timer(1)
    repeats = 1
    while repeats < _MOST_REPEATS and (took := timer(repeats)) < _BATCH_SECONDS / 2:
        repeats = min(round(repeats * _BATCH_SECONDS / max(took, 1e-6)), _MOST_REPEATS)
    return repeats
