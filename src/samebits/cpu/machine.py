"""Which CPU this is, and LLVM's text into its machine code. Only this file uses llvmlite."""

import _thread
import atexit
import os
import platform
from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import count
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from samebits.errors import DeviceError

T = TypeVar("T")

CURE = 'use the device "reference", which gives the same bits more slowly'

_FAMILIES = {"x86_64": "x86", "amd64": "x86", "aarch64": "arm", "arm64": "arm"}

# A fork waits for the compiler, so that no child inherits it halfway through its work.
_compiling = _thread.allocate_lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )

_serials = count()


class Target(NamedTuple):
    """An instruction set, by LLVM's names. `family` is "x86" or "arm"."""

    family: str
    cpu: str
    features: frozenset[str]

    @property
    def lanes(self) -> int:
        """The 32-bit words in a vector register."""
        return 16 if "+avx512f" in self.features else 8 if "+avx2" in self.features else 4

    @property
    def registers(self) -> int:
        return 32 if self.family == "arm" or self.lanes == 16 else 16


@cache
def target() -> Target:
    """What kernels are compiled for: all that this CPU has."""
    if not (family := _FAMILIES.get(platform.machine().lower())):
        raise DeviceError(
            f"samebits compiles for x86-64 and aarch64, not {platform.machine()}: {CURE}"
        )

    def host(llvm: Any) -> Target:
        # LLVM cannot list the features on every system. The CPU's name then implies them.
        try:
            features = llvm.get_host_cpu_features().flatten().split(",")
        except RuntimeError:
            features = []
        return Target(family, llvm.get_host_cpu_name(), frozenset(features))

    return _with_llvm(host)


def description() -> str:
    """The compiler and the CPU, such as "LLVM 20.1, znver4"."""
    major, minor, *_ = _with_llvm(lambda llvm: llvm.llvm_version_info)
    return f"LLVM {major}.{minor}, {target().cpu}"


def load(target: Target, text: str) -> int:
    """Compiles a module, and gives the address of its function `main`, which is never freed."""

    def compile_(llvm: Any) -> int:
        machine, engine = _engine(llvm, target)
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.get_function("main").name = name = f"samebits_{next(_serials)}"
        module.verify()
        # The kernels come unrolled and in vectors, so a few quick passes are all that they need.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
        engine.add_module(module)
        engine.finalize_object()
        address: int = engine.get_function_address(name)
        engine.remove_module(module)
        return address

    return _with_llvm(compile_)


@cache
def _engine(llvm: Any, target: Target) -> tuple[Any, Any]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        target.cpu, ",".join(sorted(target.features)), opt=2, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    # Threads may be in its code while Python exits, so closing it must do nothing.
    engine.close = lambda: None
    return machine, engine


def _with_llvm(work: Callable[[Any], T]) -> T:
    """Works in a thread of its own, where Ctrl-C cannot leave llvmlite or its lock half done.

    `threading.Thread` and futures take locks in Python, which Ctrl-C could leave held as well.
    """
    results: SimpleQueue[T | Exception] = SimpleQueue()

    def run() -> None:
        with _compiling:
            try:
                results.put(work(import_module("llvmlite.binding")))
            except Exception as error:
                results.put(error)

    try:
        _thread.start_new_thread(run, ())
        if isinstance(result := results.get(), Exception):
            raise result
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceError(f"the CPU's compiler, llvmlite, failed ({error}): {CURE}") from error
    return result


@atexit.register
def _wait() -> None:
    """After Ctrl-C the compiler may still be at work, and must not be unloaded until it is done."""
    with _compiling:
        pass
