"""Tells a waiting user how a run of cases is going, in few enough lines for a CI log."""

import time
from collections import Counter

from samebits.evidence.format.records import Record, Shown
from samebits.evidence.render.summary import tally
from samebits.terminal import progress

_SECONDS_BETWEEN_LINES = 5
_LONGEST_REASON = 200


class Progress:
    def __init__(self, name: str, total: int) -> None:
        self._name = name
        self._total = total
        self._outcomes: Counter[Shown] = Counter()
        self._start = self._last = time.monotonic()

    def add(self, record: Record) -> None:
        self._outcomes[record.shown] += 1
        if record.outcome == "fail":
            self._say(f"{record.kernel} failed: {str(record.reason)[:_LONGEST_REASON]}")
        elif time.monotonic() - self._last > _SECONDS_BETWEEN_LINES:
            self._say(f"{self._outcomes.total()} of {self._total} cases")

    def finish(self) -> None:
        counts = tally(self._outcomes.elements())
        self._say(f"{counts or 'no case ran'} in {time.monotonic() - self._start:.1f} s")

    def _say(self, text: str) -> None:
        self._last = time.monotonic()
        progress(f"{self._name}: {text}")
