"""From an example's graph to its cases: the graph gives both the plan and the answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import cast

from samebits.cases.case import Answer, Case, Checkpoint
from samebits.graph.evaluation import Evaluator
from samebits.graph.nodes import Graph
from samebits.graph.tracing import Example
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.lowering import lower
from samebits.kernels.program import BINDING_WORDS, Program
from samebits.plan import Contract, Result, Word

_CONTRACTS: dict[str, Contract] = {
    "soft": "integer",
    "pinned": "pinned",
    "auto": "pinned",
    "native": "control",
}


@dataclass(frozen=True, eq=False)
class Row:
    """An example, and how it is lowered. Its cases share one output pin.

    `status` names the output and the word that hold its `count` or `flags`. An output whose name
    begins with `_` is there for that alone.
    """

    example: Example
    status: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    subgroups: bool = False
    binding_words: int = BINDING_WORDS

    def cases(self) -> Iterator[Case]:
        name, arithmetics = self.example.name, self.example.arithmetics
        if not arithmetics:
            yield self.case("soft")
        yield from (replace(self.case(a), name=f"{name}/{a}") for a in arithmetics)

    def case(self, arithmetic: str) -> Case:
        graph, names = self._traced
        program = Program(
            cast(Arithmetic, arithmetic), subgroups=self.subgroups, binding_words=self.binding_words
        )
        lowered = lower(program, graph)
        tensors = dict(zip(names, lowered.outputs, strict=True))
        words = {key: Word(tensors[name].buffer, 4 * at) for key, (name, at) in self.status.items()}
        plan = program.plan({n: x for n, x in tensors.items() if not n.startswith("_")}, **words)
        checkpoints = tuple(
            Checkpoint(graph.nodes[at].primitive.name, dispatch, tensor.buffer, tensor.type)
            for at, tensor, dispatch in lowered.made
        )

        @cache
        def answer() -> Answer:
            made = self._made
            return Answer(self._result(made), tuple(made[at] for at, _, _ in lowered.made))

        name, row = self.example.name, self.example.same_as or self.example.name
        case = Case(name, row, _CONTRACTS[arithmetic], plan, answer, checkpoints)
        return replace(case, evaluate=self.evaluate)

    def evaluate(self, evaluator: Callable[[Graph], Evaluator]) -> Result:
        """What another way of running its graph gives."""
        return self._result(_bytes_made(evaluator(self._traced[0])))

    @cached_property
    def _traced(self) -> tuple[Graph, list[str]]:
        return self.example.trace()

    @cached_property
    def _made(self) -> dict[int, bytes]:
        return _bytes_made(Evaluator(self._traced[0]))

    def _result(self, made: Mapping[int, bytes]) -> Result:
        graph, names = self._traced
        data = {name: made[x.node] for name, x in zip(names, graph.outputs, strict=True)}
        word = partial(int.from_bytes, byteorder="little")
        status = {key: word(data[name][4 * at :][:4]) for key, (name, at) in self.status.items()}
        result = Result.of(x for name, x in data.items() if not name.startswith("_"))
        return Result(result.outputs, **{"count": result.count} | status)


def _bytes_made(evaluator: Evaluator) -> dict[int, bytes]:
    return {at: Result.of([values.tobytes()]).data for at, values in evaluator.results()}
