"""Turns expressions into functions that give their value in every lane.

An inactive lane's value is of no account, so only memory, calls and checks heed who is active.
"""

from collections.abc import Callable
from functools import reduce
from operator import and_

import numpy as np

from samebits.wgsl import drivers, ir
from samebits.wgsl.choices import UNCHOSEN, is_choice
from samebits.wgsl.findings import Rejected
from samebits.wgsl.floats.steps import rule_of
from samebits.wgsl.machine.atomics import atomic_call
from samebits.wgsl.machine.races import Clock
from samebits.wgsl.machine.state import Lanes, State
from samebits.wgsl.machine.views import Stray, Thunk, Views, array_length, inside
from samebits.wgsl.operations import COMPONENTWISE, RULES, Rule, Value, across, flat, select
from samebits.wgsl.semantics.constants import zero
from samebits.wgsl.types import BOOL, Array, Scalar, Vector


class Expressions:
    """WGSL has no recursion, so each `let` and parameter needs just one cell."""

    def __init__(self, state: State, functions: Callable[[ir.Function], Thunk]) -> None:
        self._state = state
        self._functions = functions
        self.views = Views(state, self.value)
        self.cells: dict[ir.Named, list[Value]] = {}
        self.clocks: dict[str, Clock] = {}
        # The expressions whose values nothing reads.
        self.discarded: set[ir.Expression] = set()
        self.optional: set[ir.Load] = set()
        # Where the optional reads of the operand that is being compiled will leave their strays.
        self._strays: list[Stray] = []

    def cell(self, named: ir.Named) -> list[Value]:
        return self.cells.setdefault(named, [None])

    def value(self, node: ir.Expression) -> Thunk:
        match node:
            case ir.Constant(value=value):
                return lambda: value
            case ir.Use():
                cell = self.cell(node.named)
                return lambda: cell[0]
            case ir.Load() | ir.AtomicCall() | ir.Barrier() if self._state.is_cut_off(node.view):
                return self.value(zero(node.at, node.type))
            case ir.Load() if node in self.optional:
                return self._optional_load(node.view)
            case ir.Load():
                return self._load(node.view)
            case ir.Address():
                return self.views.locate(node.view)
            case ir.FloatOperation():
                rule, operands = (
                    rule_of(node.name, node.kinds),
                    list(map(self.value, node.operands)),
                )
                return lambda: rule(*[operand() for operand in operands])
            case ir.AtomicCall():
                given = self.value(node.operand) if node.operand else None
                return atomic_call(self._state, self.views, node, given, node not in self.discarded)
            case ir.Operation():
                return self._choice(node) if is_choice(node) else self._operation(node)
            case ir.Logical():
                return self._logical(node)
            case ir.Construct():
                parts = [self.value(part) for part in node.parts]
                return lambda: [scalar for part in parts for scalar in flat(part())]
            case ir.Pick():
                return self._pick(node)
            case ir.Element():
                return self._element(node)
            case ir.Invoke():
                return self._invoke(node)
            case ir.ArrayLength(view=ir.View(type=Array() as kind)):
                locate = self.views.locate(node.view)
                return lambda: array_length(*locate()[:2], kind)
        assert isinstance(node, ir.Barrier)
        return self._barrier(node)

    def _load(self, view: ir.View) -> Thunk:
        if register := self.views.register(view):
            return lambda: register.cells[0]
        locate, read = self.views.locate(view), self.views.reader(view)
        return lambda: read(locate())

    def _optional_load(self, view: ir.View) -> Thunk:
        """A lane whose index strays reads nothing, and gets zero."""
        state, met = self._state, self._strays
        locate, read = self.views.locate(view), self.views.reader(view)
        nothing = zero(view.at, view.type).value

        def load() -> Value:
            memory, offset, strays = location = locate()
            if not strays:
                return read(location)
            met.extend(strays)
            entered, value = state.active, nothing
            if lanes := entered.split(reduce(and_, [x.index < x.length for x in strays]))[0]:
                state.active = lanes
                value = lanes.blend(nothing, read((memory, offset, ())))
                state.active = entered
            return value

        return load

    def _choice(self, node: ir.Operation) -> Thunk:
        state, outer, operands, met = self._state, self._strays, [], []
        for operand in node.operands[:2]:
            self._strays = []
            met.append(self._strays)
            operands.append(self.value(operand))
        self._strays = outer
        (first, second), condition = operands, self.value(node.operands[2])
        rule = across(select, node.type.count) if isinstance(node.type, Vector) else select

        def choose() -> Value:
            otherwise, chosen, truth = first(), second(), condition()
            if met[0] or met[1]:
                yes, no = state.active.split(truth)
                for strays, taking, leaving in ((met[0], no, yes), (met[1], yes, no)):
                    while strays:
                        self._judge(strays.pop(), taking, leaving)
            return rule(otherwise, chosen, truth)

        return choose

    def _judge(self, stray: Stray, taking: Lanes | None, leaving: Lanes | None) -> None:
        if finding := stray.among(taking, "Test the index first with `if`"):
            raise Rejected([finding])
        if finding := stray.among(leaving, UNCHOSEN):
            if not self._state.hardened:
                raise Rejected([finding])
            self._state.warnings.add(finding)

    def _operation(self, node: ir.Operation) -> Thunk:
        rule, operands = RULES[node.name][node.scalar.name], [self.value(x) for x in node.operands]
        if node.name == "to word" and node.scalar != BOOL:
            return operands[0]
        if trigger := drivers.trigger(node):
            rule = self._watched(rule, node, *trigger)
        if isinstance(node.type, Vector) and node.name in COMPONENTWISE:
            rule = across(rule, node.type.count)
        if len(operands) != 2:
            return lambda: rule(*[operand() for operand in operands])
        left, right = operands
        if isinstance(node.operands[1], ir.Constant):
            constant = right()
            return lambda: rule(left(), constant)
        return lambda: rule(left(), right())

    def _watched(self, rule: Rule, node: ir.Operation, hazard: str, test: Rule) -> Rule:
        state, warning = self._state, drivers.warning(node.at, hazard)

        def watched(*operands: Value) -> Value:
            if state.active.first(test(*operands)) is not None:
                state.warnings.add(warning)
            return rule(*operands)

        return watched

    def _logical(self, node: ir.Logical) -> Thunk:
        state, decisive = self._state, node.decisive
        left, right = self.value(node.left), self.value(node.right)

        def logical() -> Value:
            first, entered = left(), state.active
            if not (undecided := entered.split(first)[decisive]):
                return decisive
            state.active = undecided
            second = right()
            state.active = entered
            if undecided is entered:
                return second
            return first | second if decisive else first & second

        return logical

    def _pick(self, node: ir.Pick) -> Thunk:
        base, positions = self.value(node.base), node.positions
        if isinstance(node.type, Scalar):
            (position,) = positions
            return lambda: base()[position]

        def pick() -> Value:
            scalars = flat(base())
            return [scalars[position] for position in positions]

        return pick

    def _element(self, node: ir.Element) -> Thunk:
        state, base, index = self._state, self.value(node.base), self.value(node.index)
        size, single = node.type.scalars, isinstance(node.type, Scalar)
        length = node.base.type.scalars // size
        kinds = [bool if leaf == BOOL else np.uint32 for _, leaf in node.type.leaves]
        constant = isinstance(node.base, ir.Constant)
        tables = [np.array(base()[k::size], kinds[k]) for k in range(size)] if constant else None

        def gather(scalars: list[Value], k: int, rows: Value) -> Value:
            if tables:
                return tables[k].take(rows)
            table = np.empty((length, state.width), kinds[k])
            for row, scalar in zip(table, scalars[k::size], strict=True):
                row[:] = scalar
            return table[rows, np.arange(state.width)]

        def element() -> Value:
            scalars, given = base(), index()
            rows, fits = inside(given, length)
            if not fits:
                Stray(node.at, str(node.base.type), given, node.index.type, length).check(state)
            if rows.__class__ is int:
                return scalars[rows] if single else scalars[rows * size : (rows + 1) * size]
            state.steps_left -= 0 if constant else len(scalars)
            found = [gather(scalars, k, rows) for k in range(size)]
            return found[0] if single else found

        return element

    def _invoke(self, node: ir.Invoke) -> Thunk:
        state, body = self._state, self._functions(node.function)
        arguments = [self.value(argument) for argument in node.arguments]
        cells = [self.cell(parameter) for parameter in node.function.parameters]

        def invoke() -> Value:
            if state.steps_left < 0:
                raise state.exhausted(node.at)
            for cell, value in zip(cells, [argument() for argument in arguments], strict=True):
                cell[0] = value
            return body()

        return invoke

    def _barrier(self, node: ir.Barrier) -> Thunk:
        """Its control flow is uniform, so lockstep has brought each workgroup here whole."""
        state, clocks = self._state, self.clocks

        def barrier() -> None:
            if clock := clocks.get(node.space):
                clock.tick(state.active, node.at)

        if not node.view:
            return barrier
        locate, read = self.views.locate(node.view), self.views.reader(node.view)

        def uniform_load() -> Value:
            location = locate()
            barrier()
            value = read(location)
            barrier()
            return value

        return uniform_load
