"""Reads the members of a stranger's zip or folder, within limits, and writes nothing."""

import hashlib
import os
import stat
import struct
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.unpacking import (
    CHUNK,
    HAS_DESCRIPTOR,
    LOCAL_HEADER,
    data_offset,
    unpack,
)

MOST_MEMBERS = 10_000
LARGEST_BUNDLE = 2**29
LARGEST_TEXT = 2**25

_FOLDERS = ("blobs/", "plans/", "wgsl/")
_END_RECORD = struct.Struct("<4s4xHHIIH")
_DATA_DESCRIPTOR = 24
_DIRECTORY_ENTRY = 256
_EMPTY_STREAM = 2


@dataclass(frozen=True)
class Archive:
    """The size that each member claims, and the means to read it a chunk at a time."""

    sizes: dict[str, int]
    unpack: Callable[[str], Iterator[bytes]]

    def read(self, name: str, sha256: str | None = None) -> bytes:
        """A member's bytes. A large one is held in memory only once its hash proves right."""
        if sha256 and self.sizes[name] > 8 * CHUNK:
            _check_hash(name, self._chunks(name), sha256)
        chunks = list(self._chunks(name))
        if sha256:
            _check_hash(name, iter(chunks), sha256)
        return b"".join(chunks)

    def _chunks(self, name: str) -> Iterator[bytes]:
        left = self.sizes[name]
        try:
            for chunk in self.unpack(name):
                if (left := left - len(chunk)) < 0:
                    break
                yield chunk
        except zipfile.BadZipFile as error:
            raise Rejected("changed-member", f"the member {name} is damaged: {error}") from error
        if left:
            raise Rejected("changed-member", f"the member {name} is not of its stated size")


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        if path.is_dir():
            yield _folder(path)
        else:
            with path.open("rb") as file:
                yield _zip(file)
    except OSError as error:
        raise Rejected("unreadable", f"cannot be read: {error.strerror or error}") from error


def check_limits(members: Sequence[tuple[str, int]]) -> None:
    """Refuses members, given by name and size, that no verifier has to read."""
    _check_count(len(members))
    _check_size(sum(size for _, size in members), LARGEST_BUNDLE, "the bundle")
    text = sum(size for name, size in members if not name.startswith("blobs/"))
    _check_size(text, LARGEST_TEXT, "the bundle, without its blobs,")


def _check_count(count: int) -> None:
    if count > MOST_MEMBERS:
        raise Rejected("over-limit", f"the bundle is past the limit of {MOST_MEMBERS} members")


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise Rejected("over-limit", f"{what} is past the size limit of {limit >> 20} MiB")


def _check_hash(name: str, chunks: Iterator[bytes], sha256: str) -> None:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    if digest.hexdigest() != sha256:
        raise Rejected("changed-member", f"the member {name} was changed after it was signed")


def _folder(root: Path) -> Archive:
    if (root / "evidence.zip").exists() and not (root / "envelope.json").exists():
        raise Rejected("unreadable", "this is a run's folder; give the evidence.zip in it")
    members: list[tuple[str, int]] = []
    folders = [""]
    for folder in folders:
        with os.scandir(root / folder) as entries:
            for entry in entries:
                name, status = folder + entry.name, entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode) and f"{name}/" in _FOLDERS:
                    folders.append(f"{name}/")
                elif stat.S_ISDIR(status.st_mode):
                    members.append((f"{name}/", 0))
                elif stat.S_ISREG(status.st_mode):
                    members.append((name, status.st_size))
                else:
                    raise Rejected("malformed", f"the member {name} is not a plain file")
                _check_count(len(members))
    check_limits(members)
    return Archive(dict(members), lambda name: _file_chunks(root / name))


def _file_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def _zip(file: IO[bytes]) -> Archive:
    directory = _directory_offset(file)
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise Rejected("unreadable", f"the zip is damaged: {error}") from error
    entries = archive.infolist()
    check_limits([(entry.filename, entry.file_size) for entry in entries])
    for name, times in Counter(entry.filename for entry in entries).items():
        if times > 1:
            raise Rejected("duplicate-member", f"the member {name} is duplicated")
    for entry in entries:
        if (
            entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            or entry.flag_bits & 1
            or entry.filename != entry.orig_filename
            or stat.S_ISLNK(entry.external_attr >> 16)
        ):
            cause = "is not a plain file, stored or deflated"
            raise Rejected("malformed", f"the member {entry.filename} {cause}")
    _check_no_hidden_bytes(file, entries, directory)
    sizes = {entry.filename: entry.file_size for entry in entries if not _is_folder(entry)}
    return Archive(sizes, lambda name: unpack(file, archive.getinfo(name)))


def _is_folder(entry: zipfile.ZipInfo) -> bool:
    empty = not entry.file_size and entry.compress_size <= _EMPTY_STREAM
    return empty and entry.filename in _FOLDERS


def _directory_offset(file: IO[bytes]) -> int:
    """Holds the zip's last record to the limits before `zipfile` lists every member."""
    size = file.seek(0, os.SEEK_END)
    _check_size(size, LARGEST_BUNDLE + LARGEST_TEXT, "the zip")
    start = file.seek(max(0, size - _END_RECORD.size - 0xFFFF))
    tail = file.read()
    at = tail.rfind(b"PK\x05\x06")
    if at < 0 or at + _END_RECORD.size > len(tail):
        raise Rejected("unreadable", "not a zip, or a truncated one; fetch it again")
    _, _, count, length, offset, comment = _END_RECORD.unpack_from(tail, at)
    _check_count(max(count, length // _DIRECTORY_ENTRY))
    zip64 = tail[max(0, at - 20) : at].startswith(b"PK\x06\x07")
    if zip64 or offset + length != start + at or at + _END_RECORD.size + comment != len(tail):
        raise Rejected("malformed", "the zip has bytes before its start or around its last record")
    file.seek(offset)
    _check_count(file.read(length).count(b"PK\x01\x02"))  # `zipfile` does not stop at `count`.
    return int(offset)


def _check_no_hidden_bytes(file: IO[bytes], entries: list[zipfile.ZipInfo], end: int) -> None:
    """A tool that unzips from the front would find a member hidden between the listed ones."""
    at, slack = 0, 0
    for entry in sorted(entries, key=lambda entry: entry.header_offset):
        if not at <= entry.header_offset <= min(at + slack, end - LOCAL_HEADER.size):
            break
        at = data_offset(file, entry) + entry.compress_size
        slack = _DATA_DESCRIPTOR if entry.flag_bits & HAS_DESCRIPTOR else 0
    else:
        if at <= end <= at + slack:
            return
    raise Rejected("malformed", "the zip has members that overlap, or bytes that are in none")
