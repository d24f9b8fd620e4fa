"""A model's graph as an ordered list of calls, and the running of it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from samebits.arrays.array import Array, cast
from samebits.arrays.views import placed
from samebits.dtypes import FLOAT32, HALVES, DType
from samebits.errors import InputError
from samebits.onnx.declaring import Operator
from samebits.onnx.limits import Limits
from samebits.reference.shapes import Shape

# An array; a sequence, which is a list of arrays; or None for an optional that is empty.
Value = Any


@dataclass(eq=False)
class Weight:
    """A stored tensor. A session takes its `values`, and puts an `array` in their place."""

    values: NDArray[Any] | None
    array: Array | None = None


class Call(NamedTuple):
    """A node. One that calls a function of the model's own has its `Body` as its `operator`.

    An input or output that is left out is "". No later call reads the names in `spent`.
    """

    label: str
    operator: Operator | Body
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    spent: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Body:
    """`borrowed` are the names that it reads from the graphs around it.

    `declared` has each output's shape, with 0 for a free size, and type: all that a loop of no
    passes can know of them.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weights: Mapping[str, Weight] = field(repr=False)
    calls: tuple[Call, ...] = field(repr=False)
    borrowed: frozenset[str] = frozenset()
    declared: tuple[tuple[Shape, DType], ...] = ()


class Draws:
    """Philox's key is the seed. Each random node that runs has the next 2^64 counters to itself."""

    def __init__(self, seed: int) -> None:
        self.key, self.taken = (seed % 2**32, seed >> 32), 0

    def next(self) -> dict[str, Any]:
        """The `key` and `counter` of one draw."""
        self.taken += 1
        return {"key": self.key, "counter": self.taken - 1 << 64}


class Run:
    """One run of a model, which counts its work against the limits."""

    def __init__(self, limits: Limits, seed: int) -> None:
        self.limits, self.draws = limits, Draws(seed)
        self._passes = self._nodes = 0

    def body(
        self, body: Body, given: Mapping[str, Value], around: Mapping[str, Value]
    ) -> list[Value]:
        own: dict[str, Value] = {name: _array(weight) for name, weight in body.weights.items()}
        own |= given
        scope = ChainMap(own, {name: around[name] for name in body.borrowed})
        self.count_nodes(len(body.calls))
        for call in body.calls:
            try:
                own.update(self._call(call, scope))
            except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
                raise InputError(f"{call.label}: {error}") from error
            for name in call.spent:
                del own[name]
        return [scope[name] for name in body.outputs]

    def count_nodes(self, nodes: int) -> None:
        """An operator that works step by step counts its steps too, before it takes them."""
        self._nodes += nodes
        if self._nodes > self.limits.nodes_run:
            raise InputError(f"it runs more than the limit of {self.limits.nodes_run:,} nodes")

    def count_passes(self, passes: int = 1) -> None:
        self._passes += passes
        if self._passes > self.limits.loop_passes:
            raise InputError(
                f"its loops make more than the limit of {self.limits.loop_passes:,} passes"
            )

    def _call(self, call: Call, scope: MutableMapping[str, Value]) -> dict[str, Value]:
        inputs, operator = [scope[name] if name else None for name in call.inputs], call.operator
        if isinstance(operator, Body):
            given = dict.fromkeys(operator.inputs) | dict(
                zip(operator.inputs, inputs, strict=False)
            )
            results = self.body(operator, given, {})
        else:
            extras = {"output_count": len(call.outputs), "run": self}
            keywords = {name: extras[name] for name in extras if name in operator.keywords}
            for name, value in call.attributes.items():
                keywords[name] = (
                    Subgraph(self, value, scope) if isinstance(value, Body) else _array(value)
                )
            made = operator.function(
                *(inputs if operator.packed else map(widened, inputs)), **keywords
            )
            results = list(made) if isinstance(made, tuple) else [made]
        for x in results:
            # A view takes no memory, but whatever reads it does that much work.
            if isinstance(x, Array) and x.size * x.dtype.itemsize > self.limits.memory:
                raise InputError(
                    f"a value of shape {x.shape} is past the limit of {self.limits.memory:,} bytes"
                )
        if len(results) < len(call.outputs):
            raise InputError(f"it gives {len(results)} outputs here, not {len(call.outputs)}")
        return {name: x for name, x in zip(call.outputs, results, strict=False) if name}


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph. Calling it runs it, in sight of the graphs around it."""

    run: Run
    body: Body
    around: Mapping[str, Value]

    def __call__(self, *inputs: Value) -> list[Value]:
        if len(inputs) != len(self.body.inputs):
            raise InputError(f"its graph takes {len(self.body.inputs)} inputs, not {len(inputs)}")
        return self.run.body(
            self.body, dict(zip(self.body.inputs, inputs, strict=True)), self.around
        )


def widened(x: Value) -> Value:
    return cast(x, FLOAT32) if isinstance(x, Array) and x.dtype in HALVES else x


def _array(value: Any) -> Any:
    return placed(value.array) if isinstance(value, Weight) and value.array is not None else value


def with_lifetimes(calls: Sequence[Call], own: set[str], kept: Sequence[str]) -> tuple[Call, ...]:
    """The calls, each with the body's `own` names that it is the last to read or write."""
    last = {name: at for at, call in enumerate(calls) for name in (*reads(call), *call.outputs)}
    spent: list[list[str]] = [[] for _ in calls]
    for name in last.keys() & own - set(kept):
        spent[last[name]].append(name)
    return tuple(
        call._replace(spent=tuple(names)) for call, names in zip(calls, spent, strict=True)
    )


def reads(call: Call) -> list[str]:
    graphs = [value for value in call.attributes.values() if isinstance(value, Body)]
    return [
        *filter(None, call.inputs),
        *(name for body in graphs for name in sorted(body.borrowed)),
    ]
