"""Writes a log, so that whenever it stops, all up to its last seal is whole on the disk."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from samebits.atomic import write_atomically
from samebits.dtypes import BY_NAME, UINT8
from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.causes import about
from samebits.evidence.signing.keys import fingerprint
from samebits.graph import MOST_NODES
from samebits.plan import sha256_hex
from samebits.runtime.device import Held
from samebits.training.composing import Composed, Composer, form_of
from samebits.training.format import files
from samebits.training.format.batches import Index
from samebits.training.format.chain import Seal, Step, signed_size
from samebits.training.format.graphs import LOSS, parse_graph
from samebits.training.format.log import Log, open_log
from samebits.training.format.state import Checkpoint
from samebits.training.journal import Given, Journal, View
from samebits.training.rooting import Roots

# The host waits for the device once in so many steps.
_UNREAD_STEPS = 32

# Fewer bytes than this are hashed and written sooner than another thread could be woken.
_WORTH_A_THREAD = 1 << 20

State = Mapping[str, Held]


class Writer:
    """`step` is the number of the last one, and `sealed` of the last that is signed, or -1.

    `batches` is the folder for the values from the host, if they are kept.
    """

    def __init__(
        self, folder: Path, journal: Journal, key: Ed25519PrivateKey, batches: Path | None
    ) -> None:
        self.step, self.sealed, self.root = -1, -1, ""
        self._folder, self._journal, self._key, self._batches = folder, journal, key, batches
        self._composer, self._roots = Composer(journal), Roots(journal.device, _UNREAD_STEPS)
        self._index, self._head = Index(), ""
        self._graphs: set[str] = set()
        self._state: dict[str, View] = {}
        self._unread: list[tuple[str, Future[tuple[str, ...]]]] = []
        self._values: IO[bytes] | None = None
        self._broken = False
        self._stack = ExitStack()

    def open(self, *, resume: bool) -> Log | None:
        """Changes nothing that is there. With `resume`, gives the log to restore, if it has one."""
        if self._journal.recording:
            raise InputError("another log is open: a process writes one at a time")
        folder, path = self._folder, self._folder / files.CHAIN
        with self._writing():
            if not path.exists() and folder.exists() and any(folder.iterdir()):
                raise InputError(f"{folder}: it has files, and is no log; name a new folder")
            if path.exists() and not resume:
                cure = "pass resume=True to go on with it, or name a new folder"
                raise InputError(f"{folder}: a log is there already; {cure}")
            if not path.exists() and self._batches and (self._batches / files.BATCHES).exists():
                raise InputError(f"{self._batches}: it has another log's batches")
            folder.mkdir(parents=True, exist_ok=True)
            self._chain = self._appending(path)
            self._stack.enter_context(_locked(self._chain, folder))
            self._journal.recording = True
            self._stack.callback(self._stop_recording)
            if signed_size(files.contents(folder, files.CHAIN, files.LARGEST_CHAIN)):
                return self._earlier()
            self._continue_from(0, [])
        return None

    def resume(self, log: Log, state: State) -> None:
        """Goes on from the last checkpoint, whose values `state` must have by now."""
        with self._writing():
            self._hold(state)
            self.root = self._held_root()
            if self.root != log.chain.steps[-1].root:
                raise InputError(f"{self._folder}: the state here is not the log's last one")
            self.step = self.sealed = log.chain.last
            self._index, self._head = log.index, log.chain.head
            self._continue_from(log.chain.size, log.unsigned_files())
            self._composer.carry(_ordered(state))

    def add(self, state: State, loss: Held | None = None) -> None:
        """The next step: all that led from the last state to this one."""
        if loss is not None and form_of(loss._layout.shape, loss._dtype) != LOSS:
            raise InputError("a loss is one float32, of the shape ()")
        with self._writing():
            state = _ordered(state)
            if self.step < 0:
                self._composer.forget_lost(state)
            composed, given = self._composer.step(state, loss)
            if composed.sha256 not in self._graphs:
                self._store_graph(composed)
            if self._unread:
                self._unread[-1][1].result()
            self.step += 1
            self._unread.append((composed.sha256, self._store_values(composed, given)))
            self._hold(state)
            self._roots.add(self._state, None if loss is None else _below(loss))
            self._composer.carry(state)
            if len(self._unread) == _UNREAD_STEPS:
                self._catch_up()

    def seal(self, resume: str, *, finished: bool = False) -> None:
        """Writes the last step's checkpoint, and signs the chain once all that it names is safe."""
        with self._writing():
            self._catch_up()
            if self.sealed < self.step:
                self._store_checkpoint()
            for file in filter(None, (self._values, self._chain)):
                _sync(file)
            seal = Seal(self.step, finished, self._journal.name, resume)
            self._append(seal.line(self._head, self._key))
            _sync(self._chain)
            self.sealed = self.step

    def last_root(self) -> str:
        if self._unread:
            with self._writing():
                self._catch_up()
        return self.root

    def close(self) -> None:
        self._broken, self._state = True, {}
        with suppress(OSError):  # All that is signed has been written.
            self._stack.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After any failure a step may be half written, so nothing more is."""
        if self._broken:
            raise InputError(f"{self._folder}: the log is closed, or has failed; resume it")
        self._broken = True
        try:
            yield
        except OSError as error:
            cause = f"{error.filename or self._folder}: {error.strerror or error}"
            kept = f". The log holds up to step {self.sealed}, and resumes from there"
            raise SamebitsError(cause + kept * (self.sealed >= 0)) from error
        self._broken = False

    def _stop_recording(self) -> None:
        self._journal.recording = False
        self._journal.start_epoch()

    def _earlier(self) -> Log:
        with about(f"{self._folder}: it cannot be resumed"):
            log = open_log(self._folder, [fingerprint(self._key.public_key())])
            log.check_checkpoint(log.chain.last)
        path = self._batches and self._batches / files.BATCHES
        if path and log.index.size > (path.stat().st_size if path.exists() else 0):
            raise InputError(f"{path}: it lacks the log's batches; resume with the same `batches`")
        if log.batches and (not self._batches or not log.batches.samefile(self._batches)):
            raise InputError(f"{self._folder}: it has its batches; resume with the same `batches`")
        return log

    def _continue_from(self, size: int, unsigned: Sequence[str]) -> None:
        """Drops what a crash left after the last seal."""
        self._chain.truncate(size)
        self._size = size
        for name in unsigned:
            if name.endswith(".partial") or name.partition("/")[2].split(".")[0].isdigit():
                (self._folder / name).unlink()
        if self._batches:
            self._batches.mkdir(parents=True, exist_ok=True)
            self._values = self._appending(self._batches / files.BATCHES)
            self._values.truncate(self._index.size)
        self._thread = self._stack.enter_context(ThreadPoolExecutor(1))

    def _appending(self, path: Path) -> IO[bytes]:
        return self._stack.enter_context(path.open("ab"))

    def _hold(self, state: State) -> None:
        self._state = {name: _below(x) for name, x in _ordered(state).items()}

    def _held_root(self) -> str:
        self._roots.add(self._state, None)
        return self._roots.read()[0][0]

    def _store_graph(self, composed: Composed) -> None:
        data = composed.data
        if len(data) > files.LARGEST_GRAPH or data.count(b'"primitive":') > MOST_NODES:
            limits = f"{MOST_NODES:,} operations and {files.LARGEST_GRAPH >> 20} MiB"
            raise InputError(f"a step's graph may have {limits}; call log.step more often")
        parse_graph(data)
        write_atomically(self._folder / files.graph_file(composed.sha256), data)
        self._graphs.add(composed.sha256)

    def _store_values(self, composed: Composed, given: list[Given]) -> Future[tuple[str, ...]]:
        """A value that stays on the device is read and hashed only once for each log."""
        step, wiring = self.step, composed.wiring
        fresh = {x: self._journal.values(x) for x in given if x.seen_by is not self._index}

        def store() -> tuple[str, ...]:
            for x, values in fresh.items():
                x.digest = hashlib.sha256(_bytes(values)).hexdigest()
            digests, end = tuple(x.digest for x in given), self._index.size
            for x, place in zip(given, self._index.places(step, wiring, digests), strict=True):
                if place.name is None:
                    if place.offset >= end and self._values:
                        self._values.write(_bytes(fresh[x]))
                    x.seen_by, end = self._index, self._index.size
            return digests

        if sum(values.nbytes for values in fresh.values()) >= _WORTH_A_THREAD:
            return self._thread.submit(store)
        done: Future[tuple[str, ...]] = Future()
        done.set_result(store())
        return done

    def _catch_up(self) -> None:
        unread, self._unread = self._unread, []
        first = self.step + 1 - len(unread)
        for at, (root, loss) in enumerate(self._roots.read()):
            self.root = root
            step = Step(unread[at][0], unread[at][1].result(), loss, self.root)
            self._append(step.line(first + at, self._head or None))
        self._chain.flush()

    def _append(self, line: bytes) -> None:
        self._size += len(line) + 1
        if len(line) > files.LARGEST_LINE or self._size > files.LARGEST_CHAIN:
            limits = f"{files.LARGEST_CHAIN >> 20} MiB, and a line {files.LARGEST_LINE >> 20} MiB"
            raise InputError(f"{files.CHAIN} may have {limits}; go on in a new log")
        self._chain.write(line + b"\n")
        self._head = sha256_hex(line)

    def _store_checkpoint(self) -> None:
        if self._held_root() != self.root:
            raise SamebitsError(f"the state of step {self.step} has been overwritten on the device")
        state, load = self._state, self._journal.device._load
        table = {name: form_of(x._layout.shape, x._dtype) for name, x in state.items()}
        checkpoint = Checkpoint(self.step, table)
        values = (_bytes(load(state[name])) for name in checkpoint.order if table[name].size)
        write_atomically(self._folder / checkpoint.name, chain([checkpoint.header], values))
        for folder in (files.CHECKPOINTS, files.GRAPHS, "."):
            _sync_folder(self._folder / folder)


def last_state(log: Log) -> Iterator[tuple[str, NDArray[Any]]]:
    """The tensors of the last checkpoint."""
    checkpoint = log.checkpoint(log.chain.last)
    stored = checkpoint.tensors(log.folder)
    for name, form in checkpoint.table.items():
        data = next(stored)[1] if form.size else b""
        yield name, np.frombuffer(data, BY_NAME[form.dtype]).reshape(form.shape)


def _ordered(state: State) -> dict[str, Held]:
    return {name: state[name] for name in sorted(state)}


def _below(x: Held) -> View:
    """The array on the device under the journal."""
    return View(x._data.data if x._layout.size else None, x._layout, x._dtype)


def _bytes(values: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(values).reshape(-1).view(UINT8).data


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """So that a new file's name survives a loss of power. Windows cannot open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _locked(file: IO[bytes], folder: Path) -> Iterator[None]:
    """Closing would not unlock it, while a data loader's forked workers have it open too."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
            except BlockingIOError:
                raise InputError(f"{folder}: another process is writing this log") from None
            except OSError:  # Some shared file systems have no locks.
                pass
        yield
