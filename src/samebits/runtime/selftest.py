"""The test that each kernel must pass on an adapter before its first use there.

A driver can get one kernel right and the next wrong. So the test runs the very modules that a
program is about to use: a generated one on inputs made for its function, and a written one on the
examples of the primitive that uses it. A module that no trial runs has failed.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import default_modes
from samebits.errors import CompileError
from samebits.graph.evaluation import Evaluator
from samebits.graph.nodes import Graph, Primitive
from samebits.graph.tracing import pruned
from samebits.kernels.elementwise import QUADS_FROM, each
from samebits.kernels.generating import Quads
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program, Strided, Tensor
from samebits.ops.movement import CONCAT
from samebits.plan import Plan
from samebits.reference.samples import spread
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import Function
from samebits.scalar.trials import PART, PARTS, inputs_for


@dataclass(frozen=True, eq=False)
class Trial:
    """A small plan, and the means to work out what the reference gives for it."""

    name: str
    plan: Plan
    wanted: Callable[[], Sequence[NDArray[Any]]]

    @classmethod
    def of(
        cls,
        name: str,
        program: Program,
        outputs: Sequence[Tensor],
        wanted: Callable[[], Sequence[NDArray[Any]]],
    ) -> "Trial":
        return cls(name, program.plan({str(at): x for at, x in enumerate(outputs)}), wanted)

    @property
    def modules(self) -> set[str]:
        return {module.name for module in self.plan.modules}


class SelfTest:
    """What has passed so far on one adapter, in one arithmetic."""

    def __init__(self, run: Callable[[Plan], Sequence[bytes]], arithmetic: Arithmetic) -> None:
        self._run = run
        self.arithmetic: Arithmetic = arithmetic
        self._passed: set[object] = set()

    def failure(self, program: Program, primitives: Collection[Primitive]) -> str | None:
        """How the adapter fails on the modules that these primitives have put in the program."""
        for form, (module, literals) in program.functions.items():
            if form not in self._passed:
                trial = _function_trial(*form, literals, self.arithmetic)
                if module not in trial.modules:
                    return f"nothing tests its module {module}"
                if failure := self._failure(trial):
                    return failure
                self._passed.add(form)
        generated = {module for module, _ in program.functions.values()}
        for module in program.modules:
            if module not in self._passed and module not in generated:
                if not (trials := trials_for(module, program, primitives)):
                    return f"nothing tests its module {module}"
                for trial in trials:
                    if trial not in self._passed and (failure := self._failure(trial)):
                        return failure
                    self._passed.add(trial)
                self._passed.add(module)
        return None

    def _failure(self, trial: Trial) -> str | None:
        try:
            outputs = self._run(trial.plan)
        except CompileError as error:
            return f"{trial.name} did not compile: {error}"
        with default_modes():
            answers = trial.wanted()
        for data, values in zip(outputs, answers, strict=True):
            wanted = np.frombuffer(values.tobytes().ljust(len(data), b"\0"), np.uint32)
            if wrong := np.count_nonzero(np.frombuffer(data, np.uint32) != wanted):
                return (
                    f"{trial.name} gave other bits than the CPU in {wrong} of {len(wanted)} words"
                )
        return None


def _function_trial(
    function: Function, quads: Quads, literals: tuple[int, ...], arithmetic: Arithmetic
) -> Trial:
    """The inputs are read as transposes, with these literals and then with ordinary ones."""
    program, shape = Program(arithmetic), (PART, PARTS, 1 if quads is None else 4)
    # In quads, each set of values still meets, as the first of its four.
    inputs = [
        np.stack([np.roll(x, by) for by in range(4 if quads and quads[at] else 1)], -1)
        for at, x in enumerate(x.reshape(PARTS, PART) for x in inputs_for(function))
    ]
    tensors = [program.input(x.shape, x.dtype, x.tobytes()) for x in inputs]
    views = [Strided(x, x.whole.layout.permuted((1, 0, 2)).broadcast(shape)) for x in tensors]
    tries = dict.fromkeys([literals, tuple(spread(1, (len(literals),)).view("u4").tolist())])
    least = QUADS_FROM if quads is None else 0
    outputs = [x for words in tries for x in each(program, function, shape, views, words, least)]

    def wanted() -> list[NDArray[Any]]:
        given = [np.broadcast_to(x.swapaxes(0, 1), shape) for x in inputs]
        return [x for words in tries for x in evaluate(function, shape, given, words)]

    return Trial.of(function.name, program, outputs, wanted)


def trials_for(module: str, program: Program, primitives: Collection[Primitive]) -> list[Trial]:
    """Of the trials that run the module, those that compile the least besides the program's.

    Any primitive's operand may be copied first, and a copy may use the kernels of `CONCAT`.
    """
    for users in (primitives, [CONCAT]):
        trials = [t for p in users for t in _trials(p, program.arithmetic) if module in t.modules]
        if trials:
            break
    others = {trial: len(trial.modules - program.modules.keys()) for trial in trials}
    return [trial for trial in trials if others[trial] == min(others.values())]


@cache
def _trials(primitive: Primitive, arithmetic: Arithmetic) -> tuple[Trial, ...]:
    """One for each call of the primitive in its examples."""
    trials = {}
    for graph in _calls(primitive):
        program = Program(arithmetic)
        outputs = lower(program, graph).outputs
        trial = Trial.of(primitive.name, program, outputs, cache(Evaluator(graph)))
        trials[trial.plan.sha256] = trial
    return tuple(trials.values())


def _calls(primitive: Primitive) -> Iterator[Graph]:
    for example in primitive.examples:
        nodes = example.trace()[0].nodes
        for at, node in enumerate(nodes):
            if node.primitive is primitive:
                yield pruned(nodes, [node.whole(at)])
