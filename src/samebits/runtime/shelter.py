"""A thread for work that must not stop halfway. Python raises Ctrl-C in the main thread alone."""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

# The work, and where its result and its error go.
_Job = tuple[Callable[[], Any], SimpleQueue[tuple[Any, BaseException | None]]]


class Shelter:
    """If its caller is interrupted, the work goes on, and `busy` stays true until the next call.

    Only queues that are written in C pass between the threads: an interrupt can break Python's own
    events and futures.
    """

    def __init__(self) -> None:
        self.busy = False
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=_serve, args=[self._jobs], name="samebits", daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def run(self, work: Callable[[], T]) -> T:
        """Does the work after all that was given before, and waits for it."""
        answers: SimpleQueue[tuple[T, BaseException | None]] = SimpleQueue()
        self.busy = True
        self._jobs.put((work, answers))
        result, error = answers.get()
        self.busy = False
        if error:
            raise error
        return result


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        work, answers = job
        answer: tuple[Any, BaseException | None]
        try:
            answer = work(), None
        except BaseException as error:
            answer = None, error
        # What the work holds is let go before its caller goes on.
        del job, work
        answers.put(answer)
        del answer
