"""The errors that samebits raises. Each carries the exit code that the commands give for it."""

from collections.abc import Iterator
from contextlib import contextmanager


class SamebitsError(Exception):
    """Base of every error here. Its message names the cause and, where there is one, the cure."""

    exit_code = 2


class InputError(SamebitsError, ValueError):
    """Wrong usage, or input that cannot be read."""


class Refused(SamebitsError):
    """The input was understood and is altered, untrusted, outside the subset or off its pin."""

    exit_code = 1


class DeviceError(SamebitsError, RuntimeError):
    """An adapter is missing, or failed at work that it should have done."""


class Unsupported(DeviceError):
    """An adapter lacks a feature or a limit that the work needs, or gives no device."""


class CompileError(DeviceError):
    """An adapter's compiler rejected a module. The message is the driver's own text."""


@contextmanager
def explained() -> Iterator[None]:
    """Turns a file that cannot be read or written, or a want of memory, into one of our errors."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(f"{error.filename}: {cause}" if error.filename else cause) from error
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise SamebitsError(f"out of memory{detail}; free some, or use smaller inputs") from error
