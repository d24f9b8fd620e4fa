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
from contextlib import chdir, contextmanager, redirect_stderr
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from samebits.errors import InputError, Refused, SamebitsError, explained
from samebits.evidence.atomic import write_atomically
from samebits.suite.folder import RunFolder
from samebits.suite.settings import Settings, load_settings
from samebits.terminal import printable, progress, report_error

# `samebits run` keeps Snakemake's own files out of the user's folder by starting it in another.
# This names the folder that the user's paths are relative to.
ORIGIN = "SAMEBITS_ORIGIN"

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

    @classmethod
    def start(cls, config: Mapping[str, Any], *, is_main: bool) -> "Run":
        """A new run each time that a user starts Snakemake; its jobs inherit that run."""
        try:
            with explained():
                settings = load_settings(config)
            results = Path("..") if ORIGIN in os.environ else settings.results
            if "{" in str(results) or "}" in str(results):
                raise InputError(f"{results}: Snakemake reads braces as wildcards; rename it")
            folder = RunFolder.new(results) if is_main else RunFolder.inherited(results)
        except SamebitsError as error:
            raise Ended(report_error(error)) from None
        folder.hand_down()
        _quote_interpreter()
        return cls(settings, folder)

    def watch(self) -> None:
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
        if self.settings.is_fleet:
            threading.Thread(target=self._limit_wait, daemon=True).start()

    def succeeded(self) -> None:
        if self.folder.bundle.exists():  # Else the target was the gate, or a job on the way.
            self._end(_conclude)

    def failed(self) -> None:
        if self._interrupted:
            self._end(_interrupted)
        if self.folder.path.exists():
            self._end(_recover)

    def _limit_wait(self) -> None:
        """A scheduler may queue a job for ever. An interrupt has Snakemake cancel what is left."""
        folder = replace(self.folder, results=self.folder.results.absolute())
        while not folder.plans.exists():
            time.sleep(1)
        time.sleep(self.settings.host_timeout)
        if folder.plans.exists() and _unanswered(self.settings, folder):
            progress(f"the hosts have had {self.settings.host_timeout} s (host_timeout)")
            self._out_of_time = True
            os.kill(os.getpid(), signal.SIGINT)

    def _end(self, ending: Callable[[Settings, RunFolder], int]) -> None:
        with _at_origin(self.settings, self.folder) as folder:
            try:
                with explained():
                    code = ending(self.settings, folder)
            except SamebitsError as error:
                code = report_error(error)
            shutil.rmtree(folder.work, ignore_errors=True)
        if code:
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
        folder.work.mkdir(parents=True, exist_ok=True)
        try:
            with explained():
                yield settings, folder
        except SamebitsError as error:
            print(f"error: {error}", file=log)
            _error_file(folder).write_text(json.dumps([error.exit_code == 1, str(error)]))
            sys.exit(error.exit_code)
        except Exception:
            traceback.print_exc(file=log)
            raise


@contextmanager
def logged(path: str) -> Iterator[TextIO]:
    """Copies what is written to stderr into a rule's log."""
    terminal = sys.stderr

    class Both:
        def write(self, text: str) -> int:
            log.write(text)
            return terminal.write(text)

        def flush(self) -> None:
            log.flush()
            terminal.flush()

    both: Any = Both()
    with Path(path).open("w", encoding="utf-8") as log, redirect_stderr(both):
        yield log


def _quote_interpreter() -> None:
    """Snakemake pastes `sys.executable` into shell commands bare, and its path may have a space."""
    if Path(path := sys.executable).is_file():
        sys.executable = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)


@contextmanager
def _at_origin(settings: Settings, folder: RunFolder) -> Iterator[RunFolder]:
    with chdir(os.environ.get(ORIGIN, ".")):
        yield replace(folder, results=settings.results)


def _error_file(folder: RunFolder) -> Path:
    return folder.work / "error.json"


def _unanswered(settings: Settings, folder: RunFolder) -> list[str]:
    return [host.name for host in settings.hosts if not folder.journal(host.name).exists()]


def _interrupted(settings: Settings, folder: RunFolder) -> int:
    progress("interrupted")
    return 128 + signal.SIGINT


def _recover(settings: Settings, folder: RunFolder) -> int:
    """The second pass: if a host's job died, signs the rest, with a `fail` for what it lacks."""
    from samebits.suite.sign import salvage

    if _error_file(folder).exists():
        refused, message = json.loads(_error_file(folder).read_bytes())
        raise Refused(message) if refused else InputError(message)
    lost = _unanswered(settings, folder)
    if not folder.plans.exists() or not lost:
        raise SamebitsError(f"a job was killed or crashed; see {folder.logs}")
    progress(f"no answer from {', '.join(lost)}; signing what the run has")
    salvage(settings, folder)
    return _conclude(settings, folder)


def _conclude(settings: Settings, folder: RunFolder) -> int:
    """Verifies the bundle as a stranger would, but accepts the run's own declared exceptions."""
    from samebits.evidence.display import print_verification
    from samebits.evidence.keys import fingerprint, signing_key
    from samebits.evidence.report import render_report
    from samebits.evidence.verification import Policy, verify_bundle

    signer = fingerprint(signing_key(settings.key).public_key())
    verification = verify_bundle(folder.bundle, Policy(frozenset({signer}), allow_exceptions=True))
    write_atomically(folder.report, render_report(verification).encode())
    print_verification(verification, grid=True)
    print(f"{'report':<9} {printable(folder.report)}\n")
    print(folder.bundle, flush=True)
    return verification.exit_code
