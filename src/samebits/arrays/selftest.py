"""The test that an adapter must pass before `auto` trusts its hardware floats.

A pin can hold in one kernel and fail in the next, so the test runs the kernels themselves, and
each operation is tested when it is first used.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from samebits.arrays.array import compute, store
from samebits.arrays.base import Device, on_cpu
from samebits.errors import CompileError
from samebits.reference.shapes import ORDERS, Shape
from samebits.reference.words import Floats

Trial = tuple[list[Shape], Mapping[str, Any]]

_MATRIX: Shape = (8, 200)
_VECTOR: Shape = (200,)

# Zeros, subnormals, the least normal, values whose squares are out of range, infinities and NaN.
_EDGES = np.array(
    [0, -0.0, 1e-45, -1e-39, 2.0**-126, 1e-25, -87, 1e25, 3e38, -np.inf, np.inf, np.nan]
)

TRIALS: dict[str, list[Trial]] = {
    **{
        name: [([_MATRIX] * 2, {})]
        for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum")
    },
    **{name: [([_MATRIX], {})] for name in ("negative", "sqrt", "exp", "sigmoid")},
    **{
        name: [([_MATRIX, *[_VECTOR] * vectors], {"order": order}) for order in ORDERS]
        for vectors, name in enumerate(("softmax", "rmsnorm", "layernorm"))
    },
    "rope": [([(8, 3, 32)], {"offset": 1000})],
    "matmul": [([(40, 48), (48, 40)], {}), ([(1, 48), (48, 40)], {})],
    "attention": [([(20, 2, 64), (24, 1, 64), (24, 1, 64)], {})],
}


def failure(device: Device, name: str) -> str | None:
    """How the device fails at the operation, or None if it gives the reference's bits."""
    for shapes, options in TRIALS[name]:
        for values in _inputs(shapes):
            wanted = on_cpu(name, values, options)
            operands = [store(x, device) for x in values]
            try:
                got = np.asarray(compute(name, operands, wanted.shape, **options))
            except CompileError as error:
                return f"{name} did not compile: {error}"
            if wrong := np.count_nonzero(got.view(np.uint32) != wanted.view(np.uint32)):
                return f"{name} gave other bits than the reference in {wrong} of {got.size} values"
    return None


def _inputs(shapes: list[Shape]) -> Iterator[list[Floats]]:
    """Ordinary values, which show fusion and regrouping; then some that need the guards."""
    rng = np.random.default_rng(0)
    values = [rng.standard_normal(shape, np.float32) for shape in shapes]
    yield values
    yield [x * np.float32(2.0**-64) for x in values]
    first = values[0].copy()
    first.flat[rng.choice(first.size, len(_EDGES), replace=False)] = _EDGES
    yield [first, *values[1:]]
