"""Turns statements into functions that run them for the active lanes.

Each returns True if every lane jumped away. Otherwise it leaves active the lanes that go on.
"""

import math
from collections.abc import Callable

from samebits.wgsl import drivers, ir
from samebits.wgsl.choices import optional_reads
from samebits.wgsl.floats.steps import traced
from samebits.wgsl.machine.atomics import discarded
from samebits.wgsl.machine.expressions import Expressions
from samebits.wgsl.machine.memory import Own
from samebits.wgsl.machine.state import Lanes, State
from samebits.wgsl.machine.views import Thunk
from samebits.wgsl.operations import Value

Step = Callable[[], bool | None]

# In steps: entering a block, and an access to memory, with its checks.
_BLOCK_COST = 4
_OWN_COST, _READ_ONLY_COST, _SHARED_COST = 8, 12, 48

# In steps for each scalar: the operations that NumPy does at once, and the others.
_PLAIN = frozenset(
    ("+", "-", "*", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!=", "to word")
)
_PLAIN_COST, _OPERATION_COST = 2, 16

# For each step of a float's definition.
_FLOAT_COST = 8


class _Exit:
    """Where a jump leads: the lanes that have taken it, and for `return` what they returned."""

    def __init__(self) -> None:
        self.begin(Lanes(True, 1))

    def begin(self, entered: Lanes) -> None:
        self.entered = entered
        self.lanes: Lanes | None = None
        self.value: Value = None

    def take(self, lanes: Lanes) -> None:
        self.lanes = self.entered.gather((self.lanes, lanes)) if self.lanes else lanes


class Statements:
    def __init__(self, state: State) -> None:
        self._state = state
        self._exits: dict[str, _Exit] = {}
        self._fragile: set[ir.Loop] = set()
        self.loops: dict[ir.Function, int] = {}
        self.functions: dict[ir.Function, Thunk] = {}
        self.expressions = Expressions(state, self.functions.__getitem__)
        self._value = self.expressions.value
        self._views = self.expressions.views

    def define(self, function: ir.Function) -> None:
        """The functions that it calls must have been defined."""
        state, returned = self._state, _Exit()
        self.loops[function] = drivers.loops_in(function.nodes, self.loops)
        self._fragile = set(drivers.fragile_loops(function))
        self.expressions.discarded = discarded(function)
        self.expressions.optional = set(optional_reads(function))
        body = self._within({"return": returned}, function.body)

        def call() -> Value:
            returned.begin(entered := state.active)
            body()
            state.active = entered
            return returned.value

        self.functions[function] = call

    def _within(self, exits: dict[str, _Exit], node: ir.Statement) -> Step:
        outer, self._exits = self._exits, self._exits | exits
        step = self._statement(node)
        self._exits = outer
        return step

    def _statement(self, node: ir.Statement) -> Step:
        match node:
            case ir.Block():
                return self._block(node)
            case ir.Let():
                cell, value = self.expressions.cell(node.named), self._value(node.value)
                return lambda: cell.__setitem__(0, value())
            case ir.Declare():
                return self.declare(node.variable, node.value)
            case ir.Assign() if self._state.is_cut_off(node.target):
                return lambda: None
            case ir.Assign():
                return self._assign(node)
            case ir.Evaluate():
                value = self._value(node.value)
                return lambda: (value(), None)[1]
            case ir.Jump():
                return self._jump(node)
            case ir.If():
                return self._if(node)
            case ir.Switch():
                return self._switch(node)
        assert isinstance(node, ir.Loop)
        return self._loop(node)

    def _block(self, node: ir.Block) -> Step:
        state, steps = self._state, [self._statement(each) for each in node.statements]
        cost = _BLOCK_COST + sum(map(_cost, node.statements))

        def block() -> bool:
            state.steps_left -= cost
            for step in steps:  # noqa: SIM110 (`any` is slower, and recurses on the C stack)
                if step():
                    return True
            return False

        return block

    def declare(self, variable: ir.Variable, first: ir.Expression | None) -> Step:
        memory = self._views.memory(variable)
        assert isinstance(memory, Own)
        if not first:
            return memory.reset
        value = self._value(first)
        write = self._views.writer(ir.Root(first.at, first.type, variable.space, True, variable))

        def declare() -> None:
            memory.reset()
            write((memory, 0, ()), value())

        return declare

    def _assign(self, node: ir.Assign) -> Step:
        state, value, target = self._state, self._value(node.value), node.target
        previous = self.expressions.cell(node.previous) if node.previous else None
        if register := self._views.register(target):

            def assign_register() -> None:
                if previous:
                    previous[0] = register.cells[0]
                new, active = value(), state.active
                whole = active is register.owners
                register.cells[0] = new if whole else active.blend(register.cells[0], new)

            return assign_register
        locate, write = self._views.locate(target), self._views.writer(target)
        read = self._views.reader(target)

        def assign() -> None:
            location = locate()
            if previous:
                previous[0] = read(location)
            write(location, value())

        return assign

    def _jump(self, node: ir.Jump) -> Step:
        state, exit_ = self._state, self._exits[min(node.behavior)]
        value = self._value(node.value) if node.value else None

        def jump() -> bool:
            if value:
                result = value()
                exit_.value = state.active.blend(exit_.value, result) if exit_.lanes else result
            exit_.take(state.active)
            return True

        return jump

    def _run_for(self, lanes: Lanes | None, step: Step | None) -> Lanes | None:
        """Gives those of the lanes that come out at the end."""
        if not lanes or not step:
            return lanes
        self._state.active = lanes
        return None if step() else self._state.active

    def _go_on_with(self, lanes: Lanes | None) -> bool:
        self._state.active = lanes or self._state.active
        return not lanes

    def _if(self, node: ir.If) -> Step:
        state, run_for, go_on_with = self._state, self._run_for, self._go_on_with
        condition, then = self._value(node.condition), self._statement(node.then)
        otherwise = self._statement(node.otherwise) if node.otherwise else None

        def branch() -> bool | None:
            truth = condition()
            if truth is True:
                return then()
            if truth is False:
                return otherwise() if otherwise else None
            entered = state.active
            yes, no = entered.split(truth)
            return go_on_with(entered.gather((run_for(yes, then), run_for(no, otherwise))))

        return branch

    def _switch(self, node: ir.Switch) -> Step:
        state, selector, broken = self._state, self._value(node.selector), _Exit()
        bodies = [self._within({"break": broken}, body) for body in node.bodies]
        default = node.cases[None]
        labels: dict[int, list[int]] = {}
        for label, body in node.cases.items():
            if label is not None and body != default:
                labels.setdefault(body, []).append(label)

        def switch() -> bool:
            chosen = selector()
            broken.begin(entered := state.active)
            rest: Lanes | None = entered
            out = []
            for body, values in labels.items() if chosen.__class__ is not int else ():
                matches = False
                for value in values if rest else ():
                    matches = matches | (chosen == value)
                state.steps_left -= 3 * len(values)
                lanes, rest = rest.split(matches) if rest else (None, None)
                out.append(self._run_for(lanes, bodies[body]))
            last = node.cases.get(chosen, default) if chosen.__class__ is int else default
            out.append(self._run_for(rest, bodies[last]))
            return self._go_on_with(entered.gather([*out, broken.lanes]))

        return switch

    def _loop(self, node: ir.Loop) -> Step:
        state, broken, continued = self._state, _Exit(), _Exit()
        body = self._within({"break": broken, "continue": continued}, node.body)
        continuing = self._statement(node.continuing) if node.continuing.statements else None
        break_if = self._value(node.break_if) if node.break_if else None
        cost = _cost(node.break_if) if node.break_if else 0
        continues = "continue" in node.body.behavior
        fragile = drivers.warning(node.at, "loop exit") if node in self._fragile else None
        loops = drivers.loops_in(node.walk(), self.loops)

        def loop() -> bool:
            broken.begin(state.active)
            state.passes -= loops  # Its first pass was counted with what encloses it.
            while state.steps_left >= 0:
                state.passes += loops
                if state.passes >= drivers.MESA_LOOP_PASSES:
                    if state.spare:
                        raise state.exhausted(node.at)
                    state.warnings.add(drivers.warning(node.at, "long loop"))
                    state.passes = -math.inf
                if fragile and state.active is not broken.entered:
                    state.warnings.add(fragile)
                if continues:
                    continued.begin(state.active)
                    lanes = self._run_for(state.active, body)
                    if self._go_on_with(continued.entered.gather((lanes, continued.lanes))):
                        break
                elif body():
                    break
                if continuing:
                    continuing()
                if break_if:
                    state.steps_left -= cost
                    leaving, staying = state.active.split(break_if())
                    if leaving:
                        broken.take(leaving)
                    if self._go_on_with(staying):
                        break
            else:
                raise state.exhausted(node.at)
            return self._go_on_with(broken.lanes)

        return loop


def _access_cost(view: ir.View) -> int:
    if view.space in ("function", "private"):
        return 1 if isinstance(view, ir.Root) else _OWN_COST
    return _SHARED_COST if view.writable else _READ_ONLY_COST


def _cost(node: ir.Node) -> int:
    """The steps of a statement or an expression, leaving out the blocks inside it."""
    match node:
        case ir.Block() | ir.Loop():
            return _BLOCK_COST
        case ir.If():
            return _cost(node.condition) + (_cost(node.otherwise) if node.otherwise else 0)
        case ir.Switch():
            return _BLOCK_COST + _cost(node.selector)
    total = 0
    for each in node.walk():
        if isinstance(each, ir.Load | ir.Assign):
            view = each.view if isinstance(each, ir.Load) else each.target
            total += view.type.scalars * _access_cost(view)
        elif isinstance(each, ir.Declare):
            total += _BLOCK_COST + each.variable.type.size // 4
        elif isinstance(each, ir.Barrier | ir.AtomicCall):
            total += _SHARED_COST * each.type.scalars
        elif isinstance(each, ir.FloatOperation):
            total += _FLOAT_COST * len(traced(each.name, each.kinds).steps)
        elif isinstance(each, ir.Invoke):
            total += 2 * _BLOCK_COST + each.type.scalars
        elif isinstance(each, ir.Operation) and each.name not in _PLAIN:
            total += _OPERATION_COST * each.operands[0].type.scalars
        elif isinstance(each, ir.Operation | ir.Construct | ir.Pick):
            total += _PLAIN_COST * each.type.scalars
        else:
            total += 1
    return total
