"""A subprocess that makes calls for this one, each within a time limit.

A driver can abort, fault or hang the process that it is loaded in. In a worker that costs one call.
Calls and their results cross a pair of pipes as pickles, which only these two processes write.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import is_dataclass
from typing import IO, Any, TypeVar, TypeVarTuple

from samebits.errors import DeviceError, SamebitsError

_Arguments = TypeVarTuple("_Arguments")
_Value = TypeVar("_Value")

# How long a worker that is no longer wanted gets to close its devices and its browser.
_GRACE_SECONDS = 3
_LAST_WORDS_BYTES = 400


class WorkerLost(DeviceError):
    """The worker crashed, was killed or ran out of time."""


class Worker:
    def __init__(self) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=True,
        )

    def call(
        self, seconds: float, function: Callable[[*_Arguments], _Value], *arguments: *_Arguments
    ) -> _Value:
        """What `function`, which must be importable, returns or raises in the worker."""
        assert self._process.stdin and self._process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _kill(self._process.pid)

        timer = threading.Timer(seconds, expire)
        timer.start()
        try:
            _send(self._process.stdin, (function, arguments))
            reply: _Value | SamebitsError = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            code = self._process.wait()
            cause = f"gave no answer within {seconds:g} s" if expired.is_set() else _ending(code)
            raise WorkerLost(f"the runner {cause}{self._last_words()}") from error
        finally:
            timer.cancel()
        if isinstance(reply, SamebitsError):
            raise reply
        return reply

    def close(self) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            _kill(self._process.pid)
        self._process.stdout.close()
        self._stderr.close()

    def _last_words(self) -> str:
        """The end of what the worker wrote to stderr, where a driver explains an abort."""
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
        text = " ".join(self._stderr.read().decode(errors="replace").split())
        return f"; it last said: {text}" if text else ""


def serve() -> None:
    """The worker's side: answers calls until its parent closes the pipe or dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    for function, arguments in iter(calls.get, None):
        try:
            reply = function(*arguments)
        except SamebitsError as error:
            reply = error
        except Exception as error:
            reply = DeviceError(f"{type(error).__name__}: {error}")
        _send(replies, reply)


def _listen(calls: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the calls, so that a worker stuck in a shader does not outlive its parent."""
    try:
        with suppress(EOFError), os.fdopen(os.dup(0), "rb") as requests:
            while True:
                calls.put(pickle.load(requests))
    finally:
        calls.put(None)
    time.sleep(_GRACE_SECONDS)
    _kill(os.getpid())


class _Pickler(pickle.Pickler):
    """Sends a copy of each dataclass's state.

    Threads share frozen values, such as a plan, and a `cached_property` adds to a value's state.
    Pickle itself walks the live dictionary, and fails if another thread adds to it meanwhile.
    """

    def reducer_override(self, value: Any) -> Any:
        if not is_dataclass(type(value)):
            return NotImplemented
        make, arguments, *state = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return make, arguments, *map(copy, state)


def _send(pipe: IO[bytes], message: object) -> None:
    _Pickler(pipe).dump(message)
    pipe.flush()


def _kill(pid: int) -> None:
    """Ends a worker and, where there are process groups, whatever it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _ending(code: int) -> str:
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}"
