"""A case: a plan, the contract that it is held to, and the means to work out its answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from samebits.pins import SuitePins
from samebits.plan import Contract, Plan, Result, WordType

if TYPE_CHECKING:
    from samebits.evidence.format.models import ModelCase
    from samebits.graph.evaluation import Evaluator
    from samebits.graph.nodes import Graph


@dataclass(frozen=True)
class Checkpoint:
    """The buffer that one operation of a plan fills, and the index of its last dispatch."""

    operation: str
    dispatch: int
    buffer: str
    type: WordType = "f32"


@dataclass(frozen=True)
class Answer:
    """The CPU reference's result, and the bytes that it gives for each checkpoint, in order."""

    result: Result
    checkpoints: tuple[bytes, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Case:
    """`name` is the records' `kernel`. Cases that must give the same bytes share a `row`.

    A control has a `reference` where IEEE arithmetic gives one to set beside it. A case that
    was made from a graph can also `evaluate` that, with any kind of `Evaluator`.
    """

    name: str
    row: str
    contract: Contract
    plan: Plan = field(repr=False)
    reference: Callable[[], Answer] | None = field(default=None, repr=False)
    # Each output as a user's `expect` gives it. No CPU worked it out, so it is no `reference`.
    expected: tuple[bytes, ...] = field(default=(), repr=False, kw_only=True)
    checkpoints: tuple[Checkpoint, ...] = field(default=(), repr=False)
    version: int = 1
    evaluate: Callable[[Callable[[Graph], Evaluator]], Result] | None = field(
        default=None, repr=False
    )


@dataclass(frozen=True)
class Model:
    """Of a case that is an ONNX model. `private` has the hashes of its inputs, in each form.

    If it `depends_on_values`, its plan says something of them too.
    """

    claim: ModelCase
    private: frozenset[str]
    depends_on_values: bool
    evaluate: Callable[[Callable[[Graph], Evaluator]], Result] = field(repr=False)


@dataclass(frozen=True)
class Suite:
    """Cases that have been checked against their `pins`, and are ready to run.

    `files` has each file of the user's that a plan reads, with the SHA-256 of the data in it.
    """

    cases: tuple[Case, ...]
    pins: SuitePins
    files: Mapping[str, str] = field(default_factory=dict, hash=False)
    models: Mapping[str, Model] = field(default_factory=dict, hash=False)
