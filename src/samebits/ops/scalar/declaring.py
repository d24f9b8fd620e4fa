"""Makes a primitive of a scalar function: its rule, its cases and its public name all follow."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import FLOAT32, NAMES, DType
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.reference import shapes
from samebits.reference.samples import scalars, spread
from samebits.scalar.function import leaves
from samebits.scalar.values import Value

Types = tuple[DType, ...]


@dataclass(frozen=True)
class Accuracy:
    """The result is within `ulps` of `exact`, a function of float64, for inputs from `least` up."""

    ulps: float
    exact: Callable[..., NDArray[np.float64]]
    least: float = -np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Primitive):
    """`types` has each combination of operands that it takes. `public` is its name after `sb.`"""

    types: Sequence[Types] = ()
    options: Sequence[Mapping[str, Any]] = field(default=({},))
    public: str | None = None
    accuracy: Accuracy | None = None

    @property
    def description(self) -> str:
        bound = f" Within {self.accuracy.ulps:g} ulp." if self.accuracy else ""
        return f"{inspect.getdoc(self.scalar)}{bound}"

    def __call__(self, *operands: Value, **options: Any) -> Any:
        """Its definition, for other definitions to build on."""
        assert self.scalar
        return self.scalar(*operands, **options)


def elementwise(
    *types: DType | Types,
    options: Sequence[Mapping[str, Any]] = ({},),
    public: str | bool = True,
    accuracy: Accuracy | None = None,
    cases: bool = True,
) -> Callable[[Callable[..., Value]], Elementwise]:
    """Declares a function of operands that broadcast, and that by default are all float32.

    Each of `types` is one type for all the operands, or a tuple with one for each. `options` has
    every combination of keywords that it takes. It is public under its own name, unless told.
    """

    def declare(definition: Callable[..., Value]) -> Elementwise:
        name, parameters = definition.__name__, inspect.signature(definition).parameters.values()
        arity = sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters)
        takes = [t if isinstance(t, tuple) else (t,) * arity for t in types or [FLOAT32]]
        examples: list[Example] = []
        shown = public if isinstance(public, str) else name

        def rule(*operands: Spec, **given: Any) -> Spec:
            dtypes = tuple(x.dtype for x in operands)
            _require(shown, takes, dtypes)
            if _compared(given) not in map(_compared, options):
                raise InputError(f"{shown} takes {' or '.join(map(str, options))}, not {given}")
            shape = reduce(partial(shapes.broadcast, shown), [x.shape for x in operands])
            return Spec(shape, definition(*leaves("input", dtypes), **given).dtype)

        primitive = Elementwise(
            name,
            rule,
            scalar=definition,
            examples=examples,
            types=takes,
            options=options,
            public=shown if public else None,
            accuracy=accuracy,
        )
        examples += _examples(primitive) if cases else ()
        return primitive

    return declare


def _compared(options: Mapping[str, Any]) -> dict[str, Any]:
    """A dtype equals its own name, and much else that is no dtype."""
    return {name: (isinstance(value, np.dtype), value) for name, value in options.items()}


def _require(name: str, takes: Sequence[Types], dtypes: Types) -> None:
    if dtypes not in takes:
        if len(takes) == 1 and len(set(takes[0])) == 1:
            shapes.require_type(name, takes[0][0], *dtypes)
        columns = [", ".join(dict.fromkeys(NAMES[t] for t in c)) for c in zip(*takes, strict=False)]
        raise InputError(
            f"{name} takes {' and then '.join(dict.fromkeys(columns))}, not "
            f"{' and '.join(dict.fromkeys(NAMES[dtype] for dtype in dtypes))}, and converts "
            "nothing silently: cast with sb.astype"
        )


def _examples(primitive: Elementwise) -> Iterator[Example]:
    """Floats have a pin of their own, so a function can come to take other types as well."""
    floats = [types for types in primitive.types if set(types) == {FLOAT32}]
    others = [types for types in primitive.types if types not in floats]
    name = primitive.name.replace("_", "-")
    if floats:
        yield Example(f"{name}-edges", partial(_calls, primitive, floats))
    if others:
        # One integer kernel runs every signature, so these cost a driver nothing to compile.
        yield Example(f"{name}-types", partial(_calls, primitive, others), ())


def _calls(primitive: Elementwise, each: Sequence[Types], trace: Tracer) -> Ref | list[Ref]:
    calls = [
        trace(primitive, *_operands(types), **options)
        for types in each
        for options in primitive.options
    ]
    return calls[0] if len(calls) == 1 else calls


def _operands(types: Types) -> list[NDArray[Any]]:
    """Many values of one operand; or every pair of the first two, with any others in turn."""
    first, *rest = map(scalars, types)
    if not rest:
        more = [spread(3, (1000,), 0, 254)] if first.dtype == FLOAT32 else []
        return [np.concatenate([first, *more])]
    grid = len(first), len(rest[0])
    turns = [np.resize(x[at:], grid) for at, x in enumerate(rest[1:], 1)]
    return [first[:, None], rest[0], *turns]
