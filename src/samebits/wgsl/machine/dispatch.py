"""Runs one pipeline over a grid of workgroups, as many at a time as is quick and fits in memory."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from samebits.plan import Triple
from samebits.wgsl import drivers, ir
from samebits.wgsl.findings import Finding, Rejected, rejection
from samebits.wgsl.interface import Slot
from samebits.wgsl.limits import MAX_INVOCATIONS, MAX_WORKGROUP_SIZE
from samebits.wgsl.machine.memory import Array, Shared
from samebits.wgsl.machine.races import Clock, History
from samebits.wgsl.machine.state import Budget, State
from samebits.wgsl.machine.statements import Statements
from samebits.wgsl.operations import Value, flat
from samebits.wgsl.pipeline import Pipeline
from samebits.wgsl.types import Struct

# Wider arrays fall out of the processor's cache, and are no quicker for each lane.
_MOST_LANES = 16384
_MOST_WORDS = 2**25

# The words that the interpreter keeps for each word of a workgroup variable.
_BOOKKEEPING = 8

# A spare lane runs on if it takes twice the steps of the invocations, and this many more.
_SPARE_STEPS = 2**22


class Bound(NamedTuple):
    """The words of a binding, and whether anything has written each."""

    data: Array
    written: Array


class Executable:
    def __init__(
        self,
        pipeline: Pipeline,
        max_steps: int,
        budget: Budget,
        *,
        hardened: bool,
        spare: bool = False,
    ) -> None:
        self.pipeline = pipeline
        self._state = State(max_steps, budget, hardened=hardened, spare=spare)
        self._entry = pipeline.functions[-1]
        self._size = 1 if spare else math.prod(pipeline.interface.workgroup_size)
        statements = Statements(self._state)
        for function in pipeline.functions:
            statements.define(function)
        self._loops = statements.loops[self._entry]
        self._passes = self._loops + (drivers.clearing_passes(pipeline) if hardened else 0)
        self._call = statements.functions[self._entry]
        self._expressions = statements.expressions
        private = [variable for variable in pipeline.variables if variable.space == "private"]
        self._privates = [statements.declare(variable, variable.initial) for variable in private]
        memories = self._expressions.views.memories.items()
        self._shared = {name: memory for name, memory in memories if isinstance(memory, Shared)}

    @property
    def warnings(self) -> set[Finding]:
        return self._state.warnings

    def dispatch(self, grid: Triple, bindings: Mapping[Slot, Bound]) -> None:
        groups, size, clocks = math.prod(grid), self._size, self._expressions.clocks
        groups = min(groups, 1) if self._state.spare else groups
        batch = self._batch(groups)
        sites = list(self._expressions.views.sites)
        clocks.clear()
        if groups * size > 1:
            clocks |= {
                space: Clock(space, sites, groups, size) for space in ("storage", "workgroup")
            }
        for variable, memory in self._shared.items():
            if variable.slot:
                data, written = bindings[variable.slot]
                memory.attach(data, written, self._history(variable, len(data), 1))
        for first in range(0, groups, batch):
            self._run(grid, first, min(batch, groups - first))

    def spare_lanes(self, grid: Triple, bindings: Mapping[Slot, Bound]) -> list[Finding]:
        """After that dispatch, runs a lane such as Mesa adds to a workgroup, to see if it ends."""
        state, width = self._state, self.pipeline.interface.workgroup_size[0]
        # Below zero, the invocations themselves have met Mesa's limit, and that is warned of.
        if not (self._loops and width % drivers.MESA_LANES and state.passes >= 0):
            return []
        steps = 2 * state.steps_taken + _SPARE_STEPS
        spare = Executable(self.pipeline, steps, Budget(), hardened=state.hardened, spare=True)
        try:
            spare.dispatch(grid, bindings)
        except Rejected as error:
            if (first := error.findings[0]).kind == "limit":
                curable = drivers.spare_lanes_can_return(self.pipeline.functions, width)
                hazard = "spare lanes" if curable else "spare lanes that stay"
                return [drivers.warning(first.at, hazard)]
        return []

    def _batch(self, groups: int) -> int:
        """How many workgroups to run together."""
        expressions, size = self._expressions, self._size
        words = 1 + size * sum(named.type.scalars for named in expressions.cells)
        for variable in expressions.views.memories:
            copies = {"workgroup": _BOOKKEEPING, "function": size, "private": size}
            words += copies.get(variable.space, 0) * variable.type.size // 4
        if size > MAX_WORKGROUP_SIZE or groups * size > MAX_INVOCATIONS or words > 8 * _MOST_WORDS:
            raise rejection(
                self._entry.at,
                "limit",
                f"the interpreter takes at most {MAX_WORKGROUP_SIZE} invocations and "
                f"{32 * _MOST_WORDS} bytes of variables in a workgroup, and {MAX_INVOCATIONS} "
                "invocations in a pass. Use fewer.",
            )
        return max(1, min(_MOST_LANES // size, _MOST_WORDS // words))

    def _history(self, variable: ir.Variable, words: int, copies: int) -> History | None:
        clock = self._expressions.clocks.get(variable.space)
        return History(clock, variable.name, words, copies) if clock and variable.writable else None

    def _run(self, grid: Triple, first: int, groups: int) -> None:
        size = self._size
        self._state.begin(groups * size, self._passes)
        for clock in self._expressions.clocks.values():
            clock.begin(first, groups)
        group, invocation = np.divmod(np.arange(groups * size, dtype=np.uint32), size)
        for variable, memory in self._shared.items():
            if not variable.slot:
                words = variable.type.size // 4
                data, written = np.zeros(words * groups, np.uint32), np.zeros(words * groups, bool)
                starts = group.astype(np.intp) * words if groups > 1 else 0
                memory.attach(data, written, self._history(variable, words, groups), starts)
        self._pass_inputs(
            grid, group + first if groups > 1 else first, invocation if size > 1 else 0
        )
        for declare in self._privates:
            declare()
        with np.errstate(all="ignore"):
            self._call()
        self._state.end(self._entry.at)

    def _pass_inputs(self, grid: Triple, group: Value, invocation: Value) -> None:
        shape = self.pipeline.interface.workgroup_size
        local, workgroup = _coordinates(invocation, shape), _coordinates(group, grid)
        if self._state.spare:
            invocation = local[0] = shape[0]
        inputs: dict[str | None, Value] = {
            "local_invocation_index": invocation,
            "local_invocation_id": local,
            "workgroup_id": workgroup,
            "num_workgroups": list(grid),
            "global_invocation_id": [workgroup[k] * shape[k] + local[k] for k in range(3)],
        }
        for parameter in self._entry.parameters:
            if isinstance(parameter.type, Struct):
                value = [x for m in parameter.type.members for x in flat(inputs[m.builtin])]
            else:
                value = inputs[parameter.builtin]
            self._expressions.cell(parameter)[0] = value


def _coordinates(index: Value, shape: Triple) -> list[Value]:
    """With x changing fastest."""
    return [index // math.prod(shape[:k]) % shape[k] if shape[k] > 1 else 0 for k in range(3)]
