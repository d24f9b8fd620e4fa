"""The public function of each elementwise primitive, made from its declaration."""

import inspect
from collections.abc import Callable
from typing import Any

from samebits.arrays.array import Array, Operand, apply, promoted
from samebits.ops import primitives
from samebits.ops.scalar.declaring import Elementwise


def function_of(primitive: Elementwise) -> Callable[..., Array]:
    assert primitive.scalar and primitive.public
    declared = inspect.signature(primitive.scalar).parameters.values()
    signature = inspect.Signature(
        [p if p.kind == p.KEYWORD_ONLY else p.replace(annotation=Operand) for p in declared],
        return_annotation=Array,
    )
    arity = len(primitive.types[0])

    def function(*operands: Operand, **options: Any) -> Array:
        if options or not len(operands) == arity == len(signature.parameters):
            bound = signature.bind(*operands, **options)
            bound.apply_defaults()
            operands, options = bound.args, bound.kwargs
        return apply(primitive, promoted(primitive, operands), **options)

    function.__name__ = function.__qualname__ = primitive.public.rpartition(".")[2]
    function.__doc__ = primitive.description
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def functions_of(namespace: str) -> dict[str, Callable[..., Array]]:
    """Those of `sb` for "", or of one of its modules, such as "nn"."""
    return {
        primitive.public.rpartition(".")[2]: function_of(primitive)
        for primitive in primitives().values()
        if isinstance(primitive, Elementwise)
        and primitive.public
        and primitive.public.rpartition(".")[0] == namespace
    }
