"""A run's folder, and the sealed files by which its jobs hand work to each other.

Snakemake goes by file times, and would sign a file that was edited, or left by another run. So each
run has a secret that is never written down, and every line of a work file carries an HMAC under it.
Bulk data is stored under its own hash, which a sealed line names.
"""

import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from samebits.atomic import write_atomically
from samebits.errors import InputError, Refused
from samebits.plan import sha256_hex

# Hands the run's id and secret to jobs that parse the Snakefile again, as those on a cluster do.
VARIABLE = "SAMEBITS_RUN"

_STAMP = "%Y%m%dT%H%M%SZ"
_LEAST_ROOM = 2**16


@dataclass(frozen=True)
class RunFolder:
    """results/ID. All but the bundle, the report and the logs is in `work`, which does not last."""

    results: Path
    id: str
    secret: str = field(repr=False)

    @classmethod
    def new(cls, results: Path) -> "RunFolder":
        """A run that no other shares. Nothing is written until a job starts."""
        name = f"{datetime.now(UTC).strftime(_STAMP)}-{secrets.token_hex(3)}"
        return cls(results, name, secrets.token_hex(16))

    @classmethod
    def inherited(cls, results: Path) -> "RunFolder":
        if VARIABLE not in os.environ:
            raise InputError(f"this job was not handed {VARIABLE}; let the executor pass it on")
        return cls(results, *os.environ[VARIABLE].split("."))

    def hand_down(self) -> None:
        os.environ[VARIABLE] = f"{self.id}.{self.secret}"

    @property
    def started(self) -> str:
        """The time in the id, as a record spells it."""
        return f"{datetime.strptime(self.id.partition('-')[0], _STAMP).isoformat()}Z"

    @property
    def path(self) -> Path:
        return self.results / self.id

    @property
    def bundle(self) -> Path:
        return self.path / "evidence.zip"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def plans(self) -> Path:
        return self.work / "plans.sealed"

    @property
    def manifest(self) -> Path:
        return self.work / "manifest.json"

    def journal(self, host: str) -> Path:
        return self.work / f"host-{host}.sealed"

    def seal(self, path: Path, number: int, entry: object) -> bytes:
        """Line `number` of the work file `path`. It is good for no other line, file or run."""
        text = json.dumps(entry).encode()
        return self._mac(path, number, text) + b" " + text + b"\n"

    def unseal(self, path: Path) -> Iterator[Any]:
        """The entries of a work file. A last line that a dying job left unfinished is dropped."""
        for number, line in enumerate(path.read_bytes().split(b"\n")[:-1]):
            mac, _, text = line.partition(b" ")
            if not hmac.compare_digest(mac, self._mac(path, number, text)):
                raise changed(path)
            yield json.loads(text)

    def store(self, data: bytes) -> str:
        sha256 = sha256_hex(data)
        if not (path := self.work / "blobs" / sha256).exists():
            write_atomically(path, data)
        return sha256

    def fetch(self, sha256: str) -> bytes:
        path = self.work / "blobs" / sha256
        if sha256_hex(data := path.read_bytes()) != sha256:
            raise changed(path)
        return data

    def _mac(self, path: Path, number: int, text: bytes) -> bytes:
        message = f"{path.stem}:{number}:".encode() + text
        return hmac.digest(self.secret.encode(), message, "sha256").hex().encode()


def require_room(folder: Path) -> None:
    """Raises `OSError` if the disk or a quota is as good as full, which Snakemake does not say."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_LEAST_ROOM))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error


def changed(path: Path) -> Refused:
    return Refused(
        f"{path}: it was changed after its job wrote it; nothing is signed, so run again"
    )
