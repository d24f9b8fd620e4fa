"""A scalar function as data: its steps in order, from which every back end works."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from samebits.dtypes import BOOL, FLOAT32, INT8, INT64, DType, words_of
from samebits.scalar.long import Long
from samebits.scalar.terms import Step, Term
from samebits.scalar.values import Bool, Float, Int, Value


@dataclass(frozen=True)
class Function:
    """The words of the inputs are numbered in order, and `results` has a step for each output word.

    An element narrower than a word is read with zeros above it, and written from its low bytes.
    """

    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]
    steps: tuple[Step, ...] = field(repr=False)
    results: tuple[int, ...] = field(repr=False)
    name: str = field(compare=False, default="function")

    @cached_property
    def id(self) -> str:
        sizes = [[dtype.itemsize for dtype in side] for side in (self.inputs, self.outputs)]
        text = repr((sizes, list(map(tuple, self.steps)), self.results))
        return hashlib.sha256(text.encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.id)

    @cached_property
    def literals(self) -> int:
        return 1 + max((step.number for step in self.steps if step.op == "literal"), default=-1)

    @cached_property
    def has_floats(self) -> bool:
        return any(step.op.startswith("f_") for step in self.steps)


def from_words(dtype: DType, *words: Term) -> Value:
    """The value whose words in memory are these."""
    if dtype == INT64:
        return Long(dtype, *words)
    if dtype == FLOAT32:
        return Float(dtype, *words)
    if dtype.kind not in "biu":
        return Value(dtype, *words)
    whole = Int(dtype, *words)
    if dtype == BOOL:
        return whole != 0
    if dtype.itemsize == 1:
        return whole << 24 >> 24 if dtype == INT8 else whole & 0xFF
    return whole


def as_stored(value: Value) -> Value:
    """What writing the value to memory and reading it back would give."""
    return value if isinstance(value, Bool) else from_words(value.dtype, *value.words())


def leaves(op: str, dtypes: Sequence[DType]) -> list[Value]:
    """A function's inputs, or its literals."""
    terms = (Term(op, number=number) for number in count())
    return [from_words(t, *[next(terms) for _ in range(words_of(1, t))]) for t in dtypes]


def function_of(name: str, inputs: Sequence[DType], results: Sequence[Value]) -> Function:
    """The steps that lead to these results, each distinct one once."""
    steps, places = listed([term for value in results for term in value.words()])
    return Function(tuple(inputs), tuple(value.dtype for value in results), steps, places, name)


def listed(roots: Sequence[Term]) -> tuple[tuple[Step, ...], tuple[int, ...]]:
    steps: dict[Step, int] = {}
    places: dict[Term, int] = {}
    for term in _in_order(roots, places):
        step = Step(term.op, tuple(places[arg] for arg in term.args), term.number, term.unguarded)
        places[term] = steps.setdefault(step, len(steps))
    return tuple(steps), tuple(places[root] for root in roots)


def _in_order(roots: Sequence[Term], done: dict[Term, int]) -> Iterator[Term]:
    """Each term after its arguments. Chains are too long to follow by recursion."""
    waiting = list(reversed(roots))
    while waiting:
        if missing := [arg for arg in waiting[-1].args if arg not in done]:
            waiting += reversed(missing)
        elif (term := waiting.pop()) not in done:
            yield term
