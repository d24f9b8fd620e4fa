"""Writes a file so that it appears whole or not at all."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_atomically(
    path: Path,
    data: bytes | Iterable[bytes | memoryview],
    *,
    replace: bool = True,
    mode: int = 0o666,
) -> None:
    """Without `replace`, raises `FileExistsError` rather than touch a file that is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            partial.replace(path)
        else:
            _claim(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_output(path: Path, data: bytes) -> None:
    """For a path that the user typed. A link, a pipe or a device is written to, not replaced."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
    else:
        write_atomically(Path(os.path.realpath(path)) if path.is_symlink() else path, data)


@contextmanager
def all_or_none(paths: Iterable[Path]) -> Iterator[None]:
    """If the block fails, removes those of the files, and of their folders, that it has made."""
    new = {each for path in paths for each in (path, *path.parents) if not os.path.lexists(each)}
    try:
        yield
    except BaseException:
        for path in sorted(new, reverse=True):
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise


def _claim(partial: Path, path: Path) -> None:
    try:
        os.link(partial, path)
    except OSError:  # Either the name is taken, or this file system has no hard links.
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "already exists, and is never replaced") from None
        partial.rename(path)
