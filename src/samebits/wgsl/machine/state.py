"""What the invocations that run together share: who is active, and how many steps are left."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from samebits.wgsl.findings import Finding, Place, Rejected, rejection
from samebits.wgsl.ir import View
from samebits.wgsl.operations import Value, select

_BATCH_COST = 1000


class Lanes:
    """Some of the lanes, never none. `mask` is True for all of them, or else an array of bools."""

    def __init__(self, mask: Value, count: int) -> None:
        self.mask = mask
        self.count = count

    @cached_property
    def indices(self) -> Value:
        return slice(None) if self.mask is True else np.flatnonzero(self.mask)

    def of(self, value: Value) -> Value:
        """The elements of an array that belong to these lanes."""
        return value[self.indices] if value.__class__ is np.ndarray else value

    def first(self, truth: Value) -> int | None:
        """The first of these lanes in which `truth` holds."""
        if truth is False:
            return None
        hits = np.asarray(self.mask & truth)
        return int(hits.argmax()) if hits.any() else None

    def split(self, truth: Value) -> "tuple[Lanes | None, Lanes | None]":
        """The lanes in which `truth` holds, and the others."""
        if truth.__class__ is bool:
            return (self, None) if truth else (None, self)
        mask = truth if self.mask is True else self.mask & truth
        count = int(np.count_nonzero(mask))
        if count in (0, self.count):
            return self.split(count > 0)
        return Lanes(mask, count), Lanes(mask ^ self.mask, self.count - count)

    def gather(self, parts: "Iterable[Lanes | None]") -> "Lanes | None":
        """The union of disjoint parts of these lanes. It is this very object if none is missing."""
        whole = None
        for part in filter(None, parts):
            if (count := part.count + (whole.count if whole else 0)) == self.count:
                return self
            whole = Lanes(whole.mask | part.mask, count) if whole else part
        return whole

    def blend(self, old: Value, new: Value) -> Value:
        """`new` in these lanes, and `old` in the others."""
        if new.__class__ is list:
            return [select(a, b, self.mask) for a, b in zip(old, new, strict=True)]
        return select(old, new, self.mask)


class Budget:
    """The steps that are left for all the batches of a run together."""

    def __init__(self, steps: float = math.inf) -> None:
        self.steps = steps


class State:
    """A step is one operation on one scalar. With several lanes it counts as more, in line with
    its time, so that a kernel that never ends is stopped about as soon at any size.

    A `spare` lane is one of Mesa's: it reads zeros from memory that is shared, and writes none.
    """

    def __init__(self, max_steps: int, budget: Budget, *, hardened: bool, spare: bool) -> None:
        self.hardened = hardened
        self.spare = spare
        self.max_steps = max_steps
        self._budget = budget
        self.warnings: set[Finding] = set()
        self.begin(1)

    def begin(self, width: int, passes: int = 0) -> None:
        """`passes` count those that Mesa makes through loops, from before the first statement."""
        self.width = width
        self.active = Lanes(True, width)
        self._weight = 1 if width == 1 else 8 + width // 256
        self._allowed = int(min(self.max_steps, self._budget.steps)) // self._weight
        self.steps_left = self._allowed
        self.passes: float = passes

    def is_cut_off(self, view: View | None) -> bool:
        return self.spare and view is not None and view.space in ("storage", "workgroup")

    @property
    def steps_taken(self) -> int:
        """By this batch, as if it were one lane."""
        return self._allowed - self.steps_left

    def end(self, at: Place) -> None:
        self._budget.steps -= self.steps_taken * self._weight + _BATCH_COST
        if self._budget.steps < 0:
            raise self.exhausted(at)

    def exhausted(self, at: Place) -> Rejected:
        return rejection(
            at,
            "limit",
            f"this is still running at the step limit of {self.max_steps}. Does it ever end? If it "
            "does, split the work between passes, or give the case a higher `max_steps`.",
        )
