"""A thread's rounding and flushing modes, which are MXCSR on x86-64 and FPCR on aarch64."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from samebits.cpu import machine
from samebits.cpu.code import Code
from samebits.cpu.values import INDEX, WORD, Value
from samebits.reference.words import mode_fault

# To nearest even, with subnormals, and with no traps.
_DEFAULT = {"x86": 0x1F80, "arm": 0}


def _read(code: Code) -> Value:
    if code.target.family == "arm":
        return code.call(INDEX, 1, "llvm.aarch64.get.fpcr")
    place = code.stack(WORD, 1)
    code.call("void", 1, "llvm.x86.sse.stmxcsr", place)
    return place[0].to(INDEX)


def _write(code: Code, modes: Value) -> None:
    if code.target.family == "arm":
        code.call("void", 1, "llvm.aarch64.set.fpcr", modes)
    else:
        place = code.stack(WORD, 1)
        place[0] = modes.to(WORD)
        code.call("void", 1, "llvm.x86.sse.ldmxcsr", place)


@contextmanager
def defaults_in(code: Code) -> Iterator[None]:
    """Writes a block that runs in the default modes.

    LLVM may move arithmetic past a change of modes, but not a call. So the block only calls.
    """
    before = _read(code)
    _write(code, code.index(_DEFAULT[code.target.family]))
    yield
    _write(code, before)


@cache
def register() -> tuple[Callable[[], int], Callable[[int], int]]:
    """A function that reads this thread's modes, and one that sets them."""
    reader, writer = Code(machine.target(), 0), Code(machine.target(), 1)
    _write(writer, *writer.parameters)
    return (
        ctypes.CFUNCTYPE(ctypes.c_int64)(reader.compiled(_read(reader))),
        ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(writer.compiled()),
    )


@contextmanager
def default_modes() -> Iterator[None]:
    """Puts this thread in IEEE 754's default modes, for NumPy, and then puts its own back."""
    if mode_fault() is None:
        yield
        return
    read, write = register()
    before = read()
    try:
        write(_DEFAULT[machine.target().family])
        yield
    finally:
        write(before)
