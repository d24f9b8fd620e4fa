"""What the Snakefile and its scripts call: a run's start, a job's frame, and how a run ends."""

import json
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from samebits.atomic import write_atomically
from samebits.errors import InputError, Refused, SamebitsError, explained
from samebits.pipeline.folder import VARIABLE, RunFolder, require_room
from samebits.pipeline.scheduler import cancel_stragglers, interrupt_scheduler
from samebits.pipeline.settings import Settings, load_settings
from samebits.terminal import flushed, printable, progress, report_error

# `samebits run` keeps Snakemake's own files out of the user's folder by starting it in another.
# This names the folder that the user's paths are relative to. It is percent-encoded, because
# Snakemake pastes it into a job's shell command with Python's quotes.
_ORIGIN = "SAMEBITS_ORIGIN"

# Set aside for a job's error while there is room, since the error may be that there is none.
_ERROR_BYTES = 4096

# A second interrupt would break Snakemake's clean-up, and `timeout` sends two at once. A later one
# is heeded, in case that clean-up hangs.
_SECONDS_TO_STOP = 5


class Ended(SystemExit):
    """The run is over, and has said why."""


@dataclass
class Run:
    """`folder` is as Snakemake sees it from its working directory."""

    settings: Settings
    folder: RunFolder
    _interrupted: bool = field(default=False, init=False)
    _out_of_time: bool = field(default=False, init=False)
    _is_of_a_log: bool = field(default=False, init=False)

    @classmethod
    def start(cls, config: Mapping[str, Any], *, is_main: bool) -> "Run":
        """A new run each time that a user starts Snakemake; its jobs inherit that run."""
        try:
            with explained():
                settings = load_settings(config)
            results = Path("..") if _ORIGIN in os.environ else settings.results
            if "{" in str(results) or "}" in str(results):
                raise InputError(f"{results}: Snakemake reads braces as wildcards; rename it")
            folder = RunFolder.new(results) if is_main else RunFolder.inherited(results)
        except SamebitsError as error:
            raise Ended(report_error(error)) from None
        folder.hand_down()
        _quote_interpreter()
        return cls(settings, folder)

    @property
    def variables(self) -> list[str]:
        """The environment variables that a job needs."""
        return [name for name in (VARIABLE, _ORIGIN) if name in os.environ]

    def watch(self, workflow: Any) -> None:
        """Snakemake calls `onerror` when it is stopped too, which is not a host that died."""
        heeded = -math.inf

        def interrupt(*_: object) -> None:
            nonlocal heeded
            if time.monotonic() < heeded + _SECONDS_TO_STOP:
                return
            heeded = time.monotonic()
            self._interrupted = not self._out_of_time
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        with _at_origin(self.settings, self.folder):
            self._is_of_a_log = bool(self.settings.log)
        if self.settings.is_fleet:
            threading.Thread(target=self._limit_wait, args=(workflow,), daemon=True).start()

    def succeeded(self) -> None:
        if self.folder.bundle.exists():  # Else the target was the gate, or a job on the way.
            self._end(_conclude)

    def failed(self, workflow: Any) -> None:
        if self._interrupted or self._out_of_time:
            cancel_stragglers(workflow)
        if self._interrupted:
            self._end(_interrupted)
        if self.folder.path.exists():
            self._end(_recover)

    def _limit_wait(self, workflow: Any) -> None:
        """A scheduler may queue a job for ever. An interrupt has Snakemake cancel what is left."""
        folder = replace(self.folder, results=self.folder.results.absolute())
        while not folder.plans.exists():
            time.sleep(1)
        time.sleep(self.settings.host_timeout)
        if folder.plans.exists() and _unanswered(self.settings, folder, self._is_of_a_log):
            progress(f"the hosts have had {self.settings.host_timeout} s (host_timeout)")
            self._out_of_time = True
            interrupt_scheduler(workflow)

    def _end(self, ending: Callable[[Settings, RunFolder], int]) -> None:
        with _at_origin(self.settings, self.folder) as folder:
            try:
                with explained():
                    code = ending(self.settings, folder)
            except SamebitsError as error:
                code = report_error(error)
            shutil.rmtree(folder.work, ignore_errors=True)
        if code or _ORIGIN in os.environ:  # `samebits run` waits to hear even of a pass.
            raise Ended(code)


@contextmanager
def job(snakemake: Any) -> Iterator[tuple[Settings, RunFolder]]:
    """The frame of a script. An error is kept for `Run.failed`, which has the last word."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings = load_settings(snakemake.config)
    with (
        logged(snakemake.log[0]) as log,
        _at_origin(settings, RunFolder.inherited(settings.results)) as folder,
    ):
        try:
            with explained():
                if not _error_file(folder).exists():
                    write_atomically(_error_file(folder), b" " * _ERROR_BYTES)
                yield settings, folder
        except SamebitsError as error:
            log(f"error: {error}\n")
            _keep(error, folder)
            sys.exit(error.exit_code)
        except Exception:
            log(traceback.format_exc())
            raise


@contextmanager
def logged(path: str) -> Iterator[Callable[[str], None]]:
    """Copies what is written to stderr into a rule's log, for as long as the disk takes it."""
    terminal, file = sys.stderr, Path(path).absolute()

    def log(text: str, mode: str = "a") -> None:
        with suppress(OSError), file.open(mode, encoding="utf-8") as opened:
            opened.write(text)

    class Both:
        flush, fileno = terminal.flush, terminal.fileno

        def write(self, text: str) -> int:
            log(text)
            return terminal.write(text)

    log("", "w")
    both: Any = Both()
    with redirect_stderr(both):
        yield log


@contextmanager
def marked_origin() -> Iterator[None]:
    """Has a run that Snakemake starts in another folder take the user's paths from this one."""
    os.environ[_ORIGIN] = quote(os.fsencode(Path.cwd()))
    try:
        yield
    finally:
        del os.environ[_ORIGIN]


def _quote_interpreter() -> None:
    """Snakemake pastes `sys.executable` into shell commands bare, and its path may have a space."""
    if Path(path := sys.executable).is_file():
        sys.executable = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)


@contextmanager
def _at_origin(settings: Settings, folder: RunFolder) -> Iterator[RunFolder]:
    with chdir(os.fsdecode(unquote_to_bytes(os.environ.get(_ORIGIN, ".")))):
        yield replace(folder, results=settings.results)


def _error_file(folder: RunFolder) -> Path:
    return folder.work / "error.json"


def _keep(error: SamebitsError, folder: RunFolder) -> None:
    text = json.dumps([error.exit_code == 1, str(error)])
    try:
        with _error_file(folder).open("r+b") as file:
            file.write(text.encode().ljust(_ERROR_BYTES))
            file.truncate()
    except OSError:
        report_error(error)


def _unanswered(settings: Settings, folder: RunFolder, is_of_a_log: bool) -> list[str]:
    names = [host.name for host in settings.hosts]
    if is_of_a_log and folder.plans.exists():
        from samebits.pipeline.stretches import jobs

        names = jobs(settings, folder)
    return [name for name in names if not folder.journal(name).exists()]


def _interrupted(settings: Settings, folder: RunFolder) -> int:
    progress("interrupted")
    return 128 + signal.SIGINT


def _recover(settings: Settings, folder: RunFolder) -> int:
    """The second pass: if a host's job died, signs the rest, with a `fail` for what it lacks."""
    from samebits.pipeline import stretches
    from samebits.pipeline.sign import salvage

    if folder.bundle.exists():  # Only Snakemake's own book-keeping failed.
        return _conclude(settings, folder)
    if _error_file(folder).exists() and (kept := _error_file(folder).read_bytes().strip()):
        refused, message = json.loads(kept)
        raise Refused(message) if refused else InputError(message)
    require_room(folder.path)
    lost = _unanswered(settings, folder, bool(settings.log))
    if not folder.plans.exists() or not lost:
        raise SamebitsError(f"a job was killed or crashed; see {folder.logs}")
    progress(f"no answer from {', '.join(lost)}; signing what the run has")
    (stretches.sign if settings.log else salvage)(settings, folder)
    return _conclude(settings, folder)


def _conclude(settings: Settings, folder: RunFolder) -> int:
    """Whatever goes wrong now, the user is told of the bundle."""
    from samebits.pipeline import stretches

    shutil.rmtree(folder.work, ignore_errors=True)
    try:
        with explained(), flushed():
            return (stretches.show if settings.log else _show)(settings, folder)
    except SamebitsError as error:
        raise type(error)(f"{error}\nthe bundle is signed: {folder.bundle}") from error


def _show(settings: Settings, folder: RunFolder) -> int:
    """Verifies the bundle as a stranger would, but accepts the run's own declared exceptions."""
    from samebits.evidence.render.display import print_verification
    from samebits.evidence.render.report.page import render_report
    from samebits.evidence.signing.keys import own_key
    from samebits.evidence.verify.verification import Policy, verify_bundle

    signer, name = own_key(settings.key)
    names = {signer: name} if name else {}
    policy = Policy(frozenset({signer}), allow_exceptions=True, key_names=names)
    verification = verify_bundle(folder.bundle, policy)
    report = printable(folder.report)
    try:
        with explained():
            write_atomically(folder.report, render_report(verification).encode())
    except SamebitsError as error:
        progress(f"warning: {error}; `samebits verify --report` makes a report from the bundle")
        report = "not written"
    print_verification(verification, grid=True)
    print(f"{'report':<9} {report}\n")
    print(folder.bundle)
    return verification.exit_code
