"""Turns one of the library's operations into a program's dispatches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from samebits.kernels import ops
from samebits.kernels.program import Program, Tensor
from samebits.plan import WordType

WORD_TYPES: dict[np.dtype[Any], WordType] = {
    np.dtype(np.float32): "f32",
    np.dtype(np.int32): "i32",
    np.dtype(np.uint32): "u32",
}


def lower(
    program: Program, name: str, operands: Sequence[Tensor], options: Mapping[str, Any]
) -> Tensor:
    result: Tensor = getattr(ops, name)(program, *operands, **options)
    return result
