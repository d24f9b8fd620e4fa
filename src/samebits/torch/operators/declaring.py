"""The ways to define an operator. One definition serves all its overloads.

torch's own rules, run on its `meta` device, refuse bad arguments and give each result's shape,
type and strides.
"""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Annotated, Any, TypeVar

import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_map_only

from samebits.arrays.array import Array, Operand, cast
from samebits.arrays.views import permute_dims
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT32, DType
from samebits.torch.calls import Kernel
from samebits.torch.storage import Tensor, is_ours, order_of, type_of
from samebits.torch.tracing import blank, number, read, write

F = TypeVar("F", bound=Kernel)

# An operand of a pointwise operator that keeps its own type.
Own = Annotated[Array, "own"]

# From an operator's name to what makes the kernel of one of its overloads.
DEFINITIONS: dict[str, Callable[[Any], Kernel]] = {}

_RULINGS_KEPT = 4096
_rulings: dict[Hashable, Any] = {}


def _declare(names: str, make: Callable[[Kernel, Any], Kernel]) -> Callable[[F], F]:
    def declare(function: F) -> F:
        for name in names.split():
            DEFINITIONS[name] = lambda overload: make(function, overload)
        return function

    return declare


def composite(names: str) -> Callable[[F], F]:
    """A function of tensors, which checks its own arguments. It may `read` and `write` them.

    Here and below, one that returns `NotImplemented` leaves the call to torch's decomposition.
    """

    def make(function: Kernel, overload: Any) -> Kernel:
        def run(*args: Any, **kwargs: Any) -> Any:
            result = function(*_filled(overload, args), **kwargs)
            return _decomposed(overload, args, kwargs) if result is NotImplemented else result

        return run

    return _declare(names, make)


def operator(names: str, *, shaped: bool = False) -> Callable[[F], F]:
    """A function of arrays, in which halves are float32. Its results are cast and reshaped.

    If it is `shaped`, it first takes a tensor with no values that is like its result.
    """

    def make(function: Kernel, overload: Any) -> Kernel:
        def run(*args: Any, **kwargs: Any) -> Any:
            like = ruled(overload, args, kwargs)
            given, options = tree_map_only(torch.Tensor, operand, (_filled(overload, args), kwargs))
            result = function(*[like][:shaped], *given, **options)
            if result is NotImplemented:
                return _decomposed(overload, args, kwargs)
            if isinstance(like, torch.Tensor):
                return made(like, result)
            return tuple(map(made, like, result))

        return run

    return _declare(names, make)


def pointwise(names: str, *, compares: bool = False, bits: bool = False) -> Callable[[F], F]:
    """A function of each element. Parameters that are arrays get the type that it computes in.

    That is the result's, or if it `compares` the operands'. Unless it takes `bits`, bools are
    integers.
    """

    def make(function: Kernel, overload: Any) -> Kernel:
        def run(*args: Any, **kwargs: Any) -> Any:
            like = _ruled_once(overload, args, kwargs)
            given, order = _filled(overload, args), order_of(like)
            dtype = wide(type_of(_common(given) if compares else like.dtype))
            dtype = INT32 if dtype == BOOL and not bits else dtype

            def converted(x: Any, kind: Any) -> Any:
                """Its axes are put in the result's order, so that nothing has to be transposed."""
                if x is None or not (kind in (Array, Own, Array | None) or is_ours(x)):
                    return x.item() if isinstance(x, torch.Tensor) else x
                if not is_ours(x):
                    return number(x, BOOL if kind == Own else dtype)
                x = read(x).reshape((*[1] * (like.ndim - x.ndim), *x.shape))
                return permute_dims(x if kind == Own else cast(x, dtype), order)

            result = function(*map(converted, given, kinds), **kwargs)
            back = [order.index(axis) for axis in range(like.ndim)]
            result = result.reshape((*[1] * (like.ndim - result.ndim), *result.shape))
            return write(blank(like.dtype, like.shape, like.stride()), permute_dims(result, back))

        parameters = inspect.signature(function).parameters.values()
        kinds = [Array if x.annotation in (x.empty, Operand) else x.annotation for x in parameters]
        return run

    return _declare(names, make)


def wide(dtype: DType) -> DType:
    return FLOAT32 if dtype in HALVES else dtype


def operand(x: Tensor) -> Array:
    return cast(read(x), wide(type_of(x.dtype)))


def made(like: Tensor, values: Array | None) -> Tensor:
    if like is None or values is None:
        return None
    result = blank(like.dtype, like.shape, like.stride())
    if values.size == like.numel():
        values = values.reshape(tuple(like.shape))
    return write(result, values)


def ruled(overload: Any, args: Sequence[Any], kwargs: Any) -> Any:
    """Its results, with no values."""
    if not torch._C._should_allow_numbers_as_tensors(overload._opname):
        args = [
            torch.tensor(x, device="cpu") if _is_wrapped(x, argument) else x
            for x, argument in zip(args, overload._schema.arguments, strict=False)
        ]
    args, kwargs = tree_map_only(torch.Tensor, _meta, (args, kwargs))
    if any(argument.name == "device" for argument in overload._schema.arguments):
        kwargs = kwargs | {"device": torch.device("meta"), "pin_memory": None}
    return overload(*args, **kwargs)


def _ruled_once(overload: Any, args: Sequence[Any], kwargs: Any) -> Any:
    """The rules are slow, and a pointwise one holds for a float that changes at every step."""
    key = overload, torch.get_default_dtype(), *kwargs, *map(_outline, (*args, *kwargs.values()))
    if key not in _rulings:
        if len(_rulings) >= _RULINGS_KEPT:
            _rulings.clear()
        _rulings[key] = ruled(overload, args, kwargs)
    return _rulings[key]


def _outline(x: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return x.dtype, x.shape, x.stride()
    return float if isinstance(x, float) else (type(x), x)


def _is_wrapped(x: Any, argument: Any) -> bool:
    return isinstance(x, int | float) and "Tensor" in str(argument.type)


def _meta(x: Tensor) -> Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")


def _filled(overload: Any, args: Sequence[Any]) -> list[Any]:
    """torch leaves out the last arguments where they have their defaults."""
    rest = [x for x in overload._schema.arguments[len(args) :] if not x.kwarg_only]
    return [*args, *(x.default_value for x in rest)]


def _common(args: Sequence[Any]) -> Any:
    dtype = reduce(torch.result_type, args) if len(args) > 1 else args[0].dtype
    return torch.float32 if dtype == torch.float64 else dtype


def _decomposed(overload: Any, args: Sequence[Any], kwargs: Any) -> Any:
    if overload not in decomposition_table:
        raise NotImplementedError(f"samebits has no {overload.name()} with these arguments")
    return decomposition_table[overload](*args, **kwargs)
