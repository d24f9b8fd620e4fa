"""Shares a kernel's items among threads, in machine code.

One foreign call hands out the items and returns when no thread is at work on them. Python raises
`KeyboardInterrupt` only between such calls, so no thread can outlive the arrays that it writes.
Threads and locks are those of Python's C API, which needs no GIL and is on every system.
"""

import ctypes
import os
from collections.abc import Callable
from functools import cache

from samebits.cpu import machine, modes
from samebits.cpu.code import Code
from samebits.cpu.values import BIT, INDEX, WORD, Pointer, Value, Variable
from samebits.errors import InputError

MOST = 1024

# A job's 64-bit fields, of which `SCRATCH` is an array. The kernel's own arguments follow them.
KERNEL, FIRST, STOP, GRAIN, THREADS, TEAM, SCRATCH, SCRATCH_BYTES, ARGUMENTS = range(9)

# The team's fields, in cache lines of their own. `_JOB` is 0 when a job takes no more helpers.
# `_NAP` is a lock that is always held. Each helper then has a flag, a lock and the team's address.
_TAKEN, _JOB, _ROUND, _HIRED, _NAP, _NEXT, _AT_WORK, _HELPERS = 0, 16, 17, 18, 19, 32, 48, 64
_ASLEEP, _BELL, _HOME, _NUMBER, _HELPER_FIELDS = 0, 1, 2, 3, 16

# How many times a waiting thread looks before it sleeps: some tens of microseconds.
_SPINS = 4000


def count() -> int:
    """The threads that one call may use."""
    if not (text := os.environ.get("SAMEBITS_THREADS", "").strip()):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MOST)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST):
        raise InputError(f"SAMEBITS_THREADS must be a whole number from 1 to {MOST}, not {text!r}")
    return int(text)


@cache
def team() -> int:
    """The address of what the threads share. It is never freed, since they never end."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
    fields = _HELPERS + MOST * _HELPER_FIELDS
    if not (address := allocate(("PyMem_RawCalloc", ctypes.pythonapi))(fields, 8)):
        raise MemoryError("no room for the threads")
    return int(address)


# A child has none of its parent's threads, so it starts a team of its own.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=team.cache_clear)


@cache
def runner() -> Callable[[bytes], int]:
    """The function that does a job. If another call has the team, it works alone."""
    work = _work()
    code = Code(machine.target(), 1)
    job = code.pointer(code.parameters[0], INDEX)
    shared, alone = code.pointer(job[TEAM], INDEX), Variable(code.constant(1, BIT))
    with code.when(job[THREADS] > 1), code.when(_change("xchg", shared + _TAKEN, 1).equals(0)):
        alone.value = code.constant(0, BIT)
        _hire(shared, job[THREADS] - 1, _helper(work))
        shared[_NEXT] = job[FIRST]
        _change("xchg", shared + _JOB, job.address)
        _change("add", shared + _ROUND, 1)
        for number in code.loop(0, shared[_HIRED].min(job[THREADS] - 1)):
            helper = shared + (number * _HELPER_FIELDS + _HELPERS)
            with code.when(_change("xchg", helper + _ASLEEP, 0).equals(1)):
                _python(code, "void", "release_lock", helper[_BELL])
        code.call(INDEX, 1, work, job.address, (shared + _NEXT).address, code.index(0))
        # A helper that wakes only now finds no job, so nothing waits for a late one.
        _change("xchg", shared + _JOB, 0)
        busy = Variable(code.constant(1, BIT))
        with code.repeat(busy):
            busy.value = _spin(code, lambda: _read(shared + _AT_WORK).differs(0))
            with code.when(busy.value):
                microseconds, interruptible = code.index(50), code.constant(0, WORD)
                _python(code, WORD, "acquire_lock_timed", shared[_NAP], microseconds, interruptible)
        _change("xchg", shared + _TAKEN, 0)
    with code.when(alone.value):
        following = code.stack(INDEX, 1)
        following[0] = job[FIRST]
        code.call(INDEX, 1, work, job.address, following.address, code.index(0))
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(code.compiled())


def _work() -> int:
    """Takes a job's items a grain at a time, until none is left."""
    code = Code(machine.target(), 3)
    job, following = (code.pointer(address, INDEX) for address in code.parameters[:2])
    scratch = job[SCRATCH], code.parameters[2] * job[SCRATCH_BYTES]
    going = Variable(code.constant(1, BIT))
    with modes.defaults_in(code), code.repeat(going):
        first = _change("add", following, job[GRAIN])
        stop = (first + job[GRAIN]).min(job[STOP])
        with code.when(first < stop):
            code.call(INDEX, 1, job[KERNEL], (job + ARGUMENTS).address, first, stop, *scratch)
        going.value = stop < job[STOP]
    return code.compiled()


def _helper(work: int) -> int:
    """A helper's life: it waits for a new round, and joins the job if there still is one."""
    code = Code(machine.target(), 1)
    me = code.pointer(code.parameters[0], INDEX)
    shared, seen = code.pointer(me[_HOME], INDEX), Variable(code.index(0))

    def idle() -> Value:
        return _read(shared + _ROUND).equals(seen.value)

    with code.repeat(Variable(code.constant(1, BIT))):
        with code.when(_spin(code, idle)):
            _change("xchg", me + _ASLEEP, 1)
            # Whoever clears the flag decides: if it is the caller, the bell rings once.
            sleeps = Variable(idle())
            with code.when(~sleeps.value):
                sleeps.value = _change("xchg", me + _ASLEEP, 0).equals(0)
            with code.when(sleeps.value):
                _python(code, WORD, "acquire_lock", me[_BELL], code.constant(1, WORD))
        seen.value = _read(shared + _ROUND)
        _change("add", shared + _AT_WORK, 1)
        job = _read(shared + _JOB)
        with code.when(job.differs(0)), code.when(me[_NUMBER] < code.pointer(job, INDEX)[THREADS]):
            code.call(INDEX, 1, work, job, (shared + _NEXT).address, me[_NUMBER])
        _change("sub", shared + _AT_WORK, 1)
    return code.compiled()


def _hire(shared: Pointer, wanted: Value, life: int) -> None:
    """Starts helpers until there are enough. If the system gives no more, fewer do the work."""
    code = shared.code

    def held(lock: Pointer) -> Value:
        with code.when(lock[0].equals(0)):
            lock[0] = _python(code, INDEX, "allocate_lock")
            with code.when(lock[0].differs(0)):
                _python(code, WORD, "acquire_lock", lock[0], code.constant(1, WORD))
        return lock[0].differs(0)

    for _ in code.loop(shared[_HIRED], wanted):
        helper = shared + (shared[_HIRED] * _HELPER_FIELDS + _HELPERS)
        helper[_HOME], helper[_NUMBER] = shared.address, shared[_HIRED] + 1
        with code.when(held(shared + _NAP) & held(helper + _BELL)):
            long = f"i{8 * ctypes.sizeof(ctypes.c_ulong)}"
            thread = _python(code, long, "start_new_thread", code.index(life), helper.address)
            shared[_HIRED] += thread.differs(-1).to(INDEX)


def _spin(code: Code, waiting: Callable[[], Value]) -> Value:
    """Looks for a short while, and says whether it is still waiting."""
    still, left = Variable(waiting()), Variable(code.index(_SPINS))
    going = Variable(still.value)
    with code.repeat(going):
        if code.target.family == "arm":
            code.call("void", 1, "llvm.aarch64.isb", code.constant(15, WORD))
        else:
            code.call("void", 1, "llvm.x86.sse2.pause")
        still.value, left.value = waiting(), left.value - 1
        going.value = still.value & (left.value > 0)
    return still.value


def _read(field: Pointer) -> Value:
    return field.code.value(INDEX, 1, f"load atomic i64, {field} seq_cst, align 8")


def _change(how: str, field: Pointer, number: Value | int) -> Value:
    """Changes a field at one stroke, and gives what it held."""
    line = f"atomicrmw {how} {field}, {field.code.index(number)} seq_cst"
    return field.code.value(INDEX, 1, line)


def _python(code: Code, kind: str, name: str, *args: Value) -> Value:
    address = ctypes.cast(ctypes.pythonapi[f"PyThread_{name}"], ctypes.c_void_p).value
    assert address
    return code.call(kind, 1, address, *args)
