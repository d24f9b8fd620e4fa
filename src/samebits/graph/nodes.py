"""A graph as data, and the declaration of a primitive."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from samebits.dtypes import BOOL, NAMES, DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.reference.shapes import Shape, sizes
from samebits.scalar.values import Value

if TYPE_CHECKING:
    from samebits.graph.tracing import Example

Options = tuple[tuple[str, Any], ...]

# An option that chooses among a primitive's kernels. It changes no bit, so only `lower` sees it.
VARIANT = "variant"


class Spec(NamedTuple):
    shape: Shape
    dtype: DType


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """An operation that the devices know. Each function takes the operands, then the options.

    `rule` takes specs, gives the result's, and raises `InputError` for whatever the others cannot
    do: a graph from a file is checked by nothing else. No operand or result is ever empty.

    An elementwise primitive has a `scalar` function, and everything follows from that. Any other
    has a `reference` on NumPy arrays, and a `lower` that appends dispatches to the `Program` that
    it is given first. `compiled` is a quicker `reference`. Both get views with any strides, but
    `lower` gets row-major tensors unless it is `strided`.

    One that `overwrites` changes its first operand and returns that; it is given a copy if the
    operand is still needed. `examples` make its built-in cases and its self-test.
    """

    name: str
    rule: Callable[..., Spec]
    reference: Callable[..., NDArray[Any]] | None = None
    lower: Callable[..., Any] | None = None
    compiled: Callable[..., NDArray[Any]] | None = None
    scalar: Callable[..., Value] | None = None
    examples: Sequence[Example] = ()
    strided: bool = False
    overwrites: bool = False

    def __repr__(self) -> str:
        return self.name


def _input_rule(*, shape: Shape, dtype: DType, donated: bool = False) -> Spec:
    if dtype not in NAMES:
        raise InputError(f"an array cannot hold {dtype!r}")
    return Spec(sizes(shape), dtype)


def _constant_rule(*, shape: Shape, dtype: DType, data: bytes) -> Spec:
    spec = _input_rule(shape=shape, dtype=dtype)
    if not isinstance(data, bytes) or len(data) != math.prod(spec.shape) * dtype.itemsize:
        raise InputError(f"a constant's data are not those of {NAMES[dtype]} {shape}")
    if dtype == BOOL and data.translate(None, b"\0\1"):
        raise InputError("a constant's bools must be stored as 0 or 1")
    return spec


# An input that is `donated` may be overwritten. A constant's `data` are its bytes.
INPUT = Primitive("input", _input_rule)
CONSTANT = Primitive("constant", _constant_rule)


class Ref(NamedTuple):
    """A view of a node's result."""

    node: int
    layout: Layout
    dtype: DType

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def T(self) -> Ref:
        return self._replace(layout=self.layout.permuted(range(len(self.shape))[::-1]))


class Node(NamedTuple):
    primitive: Primitive
    operands: tuple[Ref, ...]
    options: Options
    shape: Shape
    dtype: DType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def arguments(self) -> dict[str, Any]:
        """The options that its result depends on."""
        return {name: value for name, value in self.options if name != VARIANT}

    def whole(self, at: int) -> Ref:
        """All of its result, given its place in a graph."""
        return Ref(at, dense(self.shape), self.dtype)

    def is_result(self, layout: Layout) -> bool:
        """Whether it computes something, all of which this view reads."""
        return self.primitive not in (INPUT, CONSTANT) and self.is_all_of(layout)

    def is_all_of(self, layout: Layout) -> bool:
        """Whether a view of this node's result reads every element once, in order."""
        return layout == dense(layout.shape) and layout.size == self.size


@dataclass(frozen=True)
class Graph:
    """Operands come before the nodes that read them. Each output is all of a computed result."""

    nodes: tuple[Node, ...] = field(repr=False)
    outputs: tuple[Ref, ...]

    @property
    def inputs(self) -> list[int]:
        return [at for at, node in enumerate(self.nodes) if node.primitive is INPUT]


def node_of(primitive: Primitive, operands: Sequence[Ref], options: Mapping[str, Any]) -> Node:
    """A node that the primitive's rule accepts."""
    arguments = {name: value for name, value in options.items() if name != VARIANT}
    shape, dtype = primitive.rule(*[Spec(x.shape, x.dtype) for x in operands], **arguments)
    return Node(primitive, tuple(operands), tuple(sorted(options.items())), shape, dtype)
