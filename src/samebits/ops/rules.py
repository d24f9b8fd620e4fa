"""Pieces that the primitives' rules are made of."""

from collections.abc import Callable
from typing import Any

from samebits.dtypes import FLOAT32, NAMES, UINT32, DType
from samebits.errors import InputError
from samebits.graph.nodes import Spec
from samebits.reference import shapes
from samebits.reference.shapes import Shape


def all_of(dtype: DType, name: str, shape_of: Callable[..., Shape]) -> Callable[..., Spec]:
    """The rule of a primitive whose operands and result have one type."""

    def rule(*operands: Spec, **options: Any) -> Spec:
        shapes.require_type(name, dtype, *[x.dtype for x in operands])
        return Spec(shape_of(*[x.shape for x in operands], **options), dtype)

    return rule


def on_floats(name: str, shape_of: Callable[..., Shape]) -> Callable[..., Spec]:
    return all_of(FLOAT32, name, shape_of)


def require_words(name: str, x: Spec, rank: int | None = None) -> None:
    """An array of any 32-bit type."""
    if x.dtype.itemsize != 4 or rank not in (None, len(x.shape)):
        axes = "" if rank is None else f" with {rank} axes"
        raise InputError(f"{name} takes 32-bit values{axes}, not {NAMES[x.dtype]} {x.shape}")


def require_indices(name: str, x: Spec, shape: Shape) -> None:
    if x != (shape, UINT32):
        raise InputError(f"{name} must be uint32 {shape}, not {NAMES[x.dtype]} {x.shape}")
