"""The test that an adapter must pass before `auto` trusts its hardware floats.

A pin can hold in one kernel and fail in the next. So the test runs the very modules that a program
is about to use, each the first time that it is wanted.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

import numpy as np

from samebits.arrays.array import compute, store
from samebits.arrays.base import Device, on_cpu
from samebits.arrays.lowering import lower
from samebits.errors import CompileError
from samebits.kernels import attention, matmul
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.program import Program
from samebits.reference.shapes import ORDERS, Shape
from samebits.reference.words import Floats

# Zeros, subnormals, the least normal, values with squares out of range, infinities and NaN.
_EDGES = (0, -0.0, 1e-45, -1e-39, 2.0**-126, 1e-25, -87, 1e25, 3e38, -np.inf, np.inf, np.nan)


@dataclass(frozen=True)
class Trial:
    """A small call of an operation. `variant` forces a kernel that is meant for larger work."""

    name: str
    shapes: tuple[Shape, ...]
    options: tuple[tuple[str, Any], ...] = ()

    def failure(self, device: Device) -> str | None:
        """How the device fails, or None if it gives the reference's bits."""
        options = dict(self.options)
        for values in self._inputs():
            wanted = on_cpu(self.name, values, {k: v for k, v in self.options if k != "variant"})
            operands = [store(x, device) for x in values]
            try:
                got = np.asarray(compute(self.name, operands, wanted.shape, **options))
            except CompileError as error:
                return f"{self.name} did not compile: {error}"
            if wrong := np.count_nonzero(got.view(np.uint32) != wanted.view(np.uint32)):
                return f"{self.name} gave other bits than the CPU in {wrong} of {got.size} values"
        return None

    def _inputs(self) -> Iterator[list[Floats]]:
        """Ordinary values show fusion and regrouping. The others take the guards' other paths."""
        rng = np.random.default_rng(0)
        values = [rng.standard_normal(shape, np.float32) for shape in self.shapes]
        yield values
        yield [(x.view(np.uint32) & 0xFFFF0000).view(np.float32) for x in values]
        yield [x * np.float32(2.0**-64) for x in values]
        # Subnormals among ordinary values: only here is the bounded sum of `matmul_wild` kept.
        peaked = values[0].copy()
        peaked[..., ::3] *= np.float32(2.0**-130)
        yield [peaked, *values[1:]]
        first = values[0].copy()
        first.flat[rng.choice(first.size, len(_EDGES), replace=False)] = _EDGES
        yield [first, *values[1:]]


def _trials() -> Iterator[Trial]:
    matrix = (8, 200)
    for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "swiglu"):
        yield Trial(name, (matrix, matrix))
    for name in ("negative", "sqrt", "exp", "sigmoid"):
        yield Trial(name, (matrix,))
    for vectors, name in enumerate(("softmax", "rmsnorm", "layernorm")):
        # Wide rows have a kernel of their own.
        for order, width in itertools.product(ORDERS, (200, 2100)):
            yield Trial(name, ((8, width), *[(width,)] * vectors), (("order", order),))
    yield Trial("rope", ((8, 3, 32),), (("offset", 1000),))
    for variant in get_args(matmul.Variant):
        yield Trial("matmul", ((8, 48), (48, 40)), (("variant", variant),))
    for variant in get_args(attention.Variant):
        keys = (24, 1, 64)
        yield Trial("attention", ((8, 2, 64), keys, keys), (("variant", variant),))


TRIALS = tuple(_trials())


@cache
def modules_of(trial: Trial, arithmetic: Arithmetic) -> frozenset[str]:
    program = Program(arithmetic)
    lower(program, trial.name, [program.input(s) for s in trial.shapes], dict(trial.options))
    return frozenset(program.modules)


def trials_for(modules: Iterable[str], arithmetic: Arithmetic) -> list[Trial]:
    """For each module, those of the trials that run it which compile the least besides.

    Where none runs the module itself, those that run the same file with other constants stand in.
    """
    used = {trial: modules_of(trial, arithmetic) for trial in TRIALS}
    chosen: dict[Trial, None] = {}
    for module in modules:
        file = module.partition(",")[0]
        fit = [trial for trial in TRIALS if module in used[trial]] or [
            trial for trial in TRIALS if any(m.partition(",")[0] == file for m in used[trial])
        ]
        fewest = min((len(used[trial]) for trial in fit), default=0)
        chosen |= {trial: None for trial in fit if len(used[trial]) == fewest}
    return list(chosen)
