"""What `compile` saves."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from samebits.arrays.compiling import compile
from samebits.arrays.elementwise import maximum
from samebits.bench.work import Row, Work, matrix


def _ten_steps(x: Any, y: Any, rectified: Any) -> Any:
    """Each rounds or compares, and `auto` guards each that rounds."""
    z = (x * y + x) * 0.5 - y
    return rectified((z * z + 1) * x - z) + y


def _chain(fraction: float) -> Work:
    return replace(
        matrix("chain", "normal", "normal")(fraction),
        ours=compile(lambda x, y: _ten_steps(x, y, lambda z: maximum(z, 0))),
        torch=lambda torch, x, y: _ten_steps(x, y, torch.relu),
        numpy=lambda x, y: _ten_steps(x, y, lambda z: z.clip(0)),
    )


def rows() -> Iterator[Row]:
    yield Row("compiled-chain", "others", _chain)
