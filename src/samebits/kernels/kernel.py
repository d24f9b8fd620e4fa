"""A built-in module, with what its own declarations say about how to call it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from samebits.kernels.assembly import assemble_builtin
from samebits.plan import BindingType, Module
from samebits.reference.words import to_f32

Arithmetic = Literal["auto", "soft", "pinned", "native"]

_VARIABLE = re.compile(r"@binding\((\d+)\) var<([\w, ]+)> (\w+):")
_TYPES: dict[str, BindingType] = {
    "uniform": "uniform",
    "storage, read": "read-only-storage",
    "storage, read_write": "storage",
}


@dataclass(frozen=True)
class Kernel:
    """`fields` are the members of its `Params`; `threads` is the size of `main`'s workgroups."""

    module: Module
    variables: Mapping[str, tuple[int, BindingType]]
    fields: tuple[str, ...]
    threads: int


@cache
def kernel(*files: str, **constants: int) -> Kernel:
    return described(assemble_builtin(files, constants), constants)


def described(module: Module, constants: Mapping[str, int]) -> Kernel:
    (params,) = re.findall(r"struct Params \{(.*?)\}", module.source, re.DOTALL)
    (threads,) = re.findall(r"@workgroup_size\((\w+)\)", module.source)
    return Kernel(
        module,
        {name: (int(at), _TYPES[space]) for at, space, name in _VARIABLE.findall(module.source)},
        tuple(re.findall(r"(\w+):", params)),
        constants[threads] if threads in constants else int(threads),
    )


def float_kernel(arithmetic: Arithmetic, *files: str, **constants: int) -> Kernel:
    """A kernel in one arithmetic. `FAST` lets it unroll where an operation is an instruction."""
    primitives = f"arithmetic/{arithmetic}.wgsl"
    return kernel(primitives, *files, FAST=arithmetic != "soft", **constants)


def float_bits(value: float) -> int:
    """A number as a kernel takes it: rounded to f32, as a word."""
    return int(to_f32(value).view("u4"))
