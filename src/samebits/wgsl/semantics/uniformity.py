"""The specification's "Uniformity Analysis", for barriers.

Each function becomes a graph in which an edge says "this is uniform only if that is". What a
caller needs to know of the function is then kept as a summary.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from samebits.wgsl import ir
from samebits.wgsl.findings import Finding, Place
from samebits.wgsl.types import Pointer, Struct

_UNIFORM_INPUTS = ("workgroup_id", "num_workgroups")


class _Node:
    """A node with a `cause` may differ between the invocations of a workgroup."""

    def __init__(self, *edges: _Node, cause: str | None = None, of: ir.Node | None = None) -> None:
        self.edges = list(edges)
        self.cause = cause
        self.of = of


Holder = ir.Variable | ir.Named
Contents = dict[Holder, _Node]


@dataclass(frozen=True)
class _Target:
    """What a view or a pointer refers to. `where` stands for its indices."""

    holder: Holder
    where: _Node
    whole: bool


@dataclass
class _Summary:
    """In terms of the function's own inputs: `start`, and each parameter's value and contents."""

    start: _Node = field(default_factory=_Node)
    values: Contents = field(default_factory=dict)
    contents: Contents = field(default_factory=dict)
    required: dict[_Node, ir.Barrier] = field(default_factory=dict)
    result: list[_Node] = field(default_factory=list)
    stored: dict[Holder, list[_Node]] = field(default_factory=dict)
    steering: list[ir.Node] = field(default_factory=list)


def check_uniformity(functions: Iterable[ir.Function]) -> list[Finding]:
    """`functions` has each after those that it calls."""
    summaries: dict[ir.Function, _Summary] = {}
    findings: list[Finding] = []
    for function in functions:
        summaries[function] = _Analysis(function, summaries).summarise(findings)
    return findings


def steering(functions: Iterable[ir.Function]) -> set[ir.Node]:
    """The expressions that must stay uniform. All of a function does, if a call of it must."""
    summaries: dict[ir.Function, _Summary] = {}
    for function in functions:
        summaries[function] = _Analysis(function, summaries).summarise([])
    nodes = {node for summary in summaries.values() for node in summary.steering}
    called = ir.call_order(node.function for node in nodes if isinstance(node, ir.Invoke))
    return nodes.union(*(function.nodes for function in called))


def _ends(roots: Iterable[_Node], seen: set[_Node]) -> list[_Node]:
    """The nodes without edges that `roots` lead to, but for those already seen."""
    waiting, ends = list(roots), []
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += node.edges
            ends += [] if node.edges else [node]
    return ends


def _join(paths: list[Contents]) -> Contents:
    """What the variables hold where several paths meet."""
    joined = dict(paths[0]) if paths else {}
    for path in paths[1:]:
        for holder, node in path.items():
            if joined.setdefault(holder, node) is not node:
                joined[holder] = _Node(joined[holder], node)
    return joined


class _Analysis:
    def __init__(self, function: ir.Function, summaries: dict[ir.Function, _Summary]) -> None:
        self._function = function
        self._summaries = summaries
        self._summary = summary = _Summary()
        self._pointers: dict[ir.Named, _Target] = {}
        for parameter in function.parameters:
            node = summary.values[parameter] = _Node(cause=_input_cause(function, parameter))
            if isinstance(parameter.type, Pointer):
                self._pointers[parameter] = _Target(parameter, node, whole=True)
                if parameter.type.space == "function":
                    summary.contents[parameter] = _Node()
        self._values = dict(summary.values)
        self._held = dict(summary.contents)
        self._required: list[tuple[_Node, ir.Barrier, Place]] = []
        self._results: list[_Node] = []
        self._jumps: dict[str, list[Contents]] = {"break": [], "continue": [], "return": []}

    def summarise(self, findings: list[Finding]) -> _Summary:
        summary, body = self._summary, self._function.body
        self._statement(body, summary.start)
        seen: set[_Node] = set()
        for node, barrier, call in self._required:
            ends = _ends([node], seen)
            summary.required |= {end: barrier for end in ends if not end.cause}
            if causes := [end.cause for end in ends if end.cause]:
                findings.append(_finding(barrier, call, causes[0]))
        summary.steering = [node.of for node in seen if node.of]
        summary.result = _ends(self._results, set())
        final = _join(self._jumps["return"] + ([self._held] if "next" in body.behavior else []))
        summary.stored = {holder: _ends([final[holder]], set()) for holder in summary.contents}
        return summary

    def _statement(self, node: ir.Statement, flow: _Node) -> _Node:
        """Gives the control flow after the statement."""
        match node:
            case ir.Block():
                for statement in node.statements:
                    flow = self._statement(statement, flow)
                for statement in node.statements:
                    if isinstance(statement, ir.Declare):
                        self._held.pop(statement.variable, None)
            case ir.Let() if isinstance(node.named.type, Pointer):
                self._pointers[node.named] = self._pointer(node.value, flow)
            case ir.Let():
                self._values[node.named] = self._value(node.value, flow)
            case ir.Declare():
                self._held[node.variable] = self._value(node.value, flow) if node.value else flow
            case ir.Assign():
                target = self._view(node.target, flow)
                if node.previous:
                    self._values[node.previous] = self._load(target, node.target, flow)
                value = self._value(node.value, flow)
                self._store(target, _Node(value, flow))
            case ir.Evaluate():
                self._value(node.value, flow)
            case ir.Jump():
                self._results += [self._value(node.value, flow)] if node.value else []
                self._jumps[min(node.behavior)].append(dict(self._held))
            case ir.If():
                empty = ir.Block(node.at, ir.NEXT, ())
                branches = (node.then, node.otherwise or empty)
                return self._branch(node, self._value(node.condition, flow), branches, flow)
            case ir.Switch():
                outer, self._jumps["break"] = self._jumps["break"], []
                flow = self._branch(node, self._value(node.selector, flow), node.bodies, flow)
                self._held = _join([self._held, *self._jumps["break"]])
                self._jumps["break"] = outer
            case ir.Loop():
                return self._loop(node, flow)
        return flow

    def _branch(
        self, node: ir.Statement, choice: _Node, branches: Iterable[ir.Statement], flow: _Node
    ) -> _Node:
        before, flows, paths = self._held, [], []
        for branch in branches:
            self._held = dict(before)
            flows.append(self._statement(branch, choice))
            paths += [self._held] if "next" in branch.behavior else []
        self._held = _join(paths)
        return flow if node.behavior == ir.NEXT else _Node(*flows)

    def _loop(self, node: ir.Loop, flow: _Node) -> _Node:
        outer = self._jumps
        self._jumps = jumps = {"break": [], "continue": [], "return": outer["return"]}
        start, first = _Node(flow), {holder: _Node(held) for holder, held in self._held.items()}
        self._held, end = dict(first), start
        for statement in node.body.statements:
            end = self._statement(statement, end)
        if node.body.behavior & {"next", "continue"}:
            reached = [self._held] if "next" in node.body.behavior else []
            self._held = _join(reached + jumps["continue"])
            for statement in node.continuing.statements:
                end = self._statement(statement, end)
            if node.break_if:
                end = self._value(node.break_if, end)
                jumps["break"].append(self._held)
            start.edges.append(end)
            for holder, held in first.items():
                held.edges.append(self._held[holder])
        self._held = {h: held for h, held in _join(jumps["break"]).items() if h in first}
        self._jumps = outer
        return end if "return" in node.behavior else flow

    def _value(self, node: ir.Expression, flow: _Node) -> _Node:
        if isinstance(node.type, Pointer):
            return self._pointer(node, flow).where
        operands: Iterable[ir.Expression] = ()
        match node:
            case ir.Use():
                return _Node(flow, self._values[node.named])
            case ir.Load():
                return _Node(self._load(self._view(node.view, flow), node.view, flow), of=node)
            case ir.Logical():
                return self._logical(node, flow)
            case ir.Invoke():
                return self._invoke(node, flow)
            case ir.Barrier():
                where = self._view(node.view, flow).where if node.view else flow
                self._required.append((_Node(flow, where), node, node.at))
            case ir.AtomicCall():
                holder = self._view(node.view, flow).holder
                if node.operand:
                    self._value(node.operand, flow)
                return _Node(cause=f"`{holder.name}`, an atomic that {node.at} reads")
            case ir.Operation():
                operands = node.operands
            case ir.Construct():
                operands = node.parts
            case ir.Pick():
                operands = [node.base]
            case ir.Element():
                operands = [node.base, node.index]
        return _Node(flow, *[self._value(operand, flow) for operand in operands], of=node)

    def _logical(self, node: ir.Logical, flow: _Node) -> _Node:
        left = self._value(node.left, flow)
        skipped = dict(self._held)
        right = self._value(node.right, left)
        self._held = _join([skipped, self._held])
        return right

    def _invoke(self, node: ir.Invoke, flow: _Node) -> _Node:
        summary = self._summaries[node.function]
        given, targets = {summary.start: flow}, {}
        for parameter, argument in zip(node.function.parameters, node.arguments, strict=True):
            if parameter in summary.contents:
                targets[parameter] = self._pointer(argument, flow)
                given[summary.values[parameter]] = targets[parameter].where
            else:
                given[summary.values[parameter]] = self._value(argument, flow)
        for parameter, target in targets.items():
            given[summary.contents[parameter]] = _Node(self._held[target.holder], target.where)

        def here(ends: list[_Node]) -> list[_Node]:
            return [given.get(end, end) for end in ends]

        self._required += [(given[end], what, node.at) for end, what in summary.required.items()]
        for parameter, target in targets.items():
            self._store(target, _Node(flow, *here(summary.stored[parameter]), of=node))
        return _Node(flow, *here(summary.result), of=node)

    def _pointer(self, node: ir.Expression, flow: _Node) -> _Target:
        if isinstance(node, ir.Use):
            return self._pointers[node.named]
        assert isinstance(node, ir.Address)
        return self._view(node.view, flow)

    def _view(self, node: ir.View, flow: _Node) -> _Target:
        if isinstance(node, ir.Root):
            return _Target(node.variable, flow, whole=True)
        if isinstance(node, ir.Dereference):
            return self._pointer(node.pointer, flow)
        assert isinstance(node, ir.Part | ir.Indexed)
        base = self._view(node.base, flow)
        index = self._value(node.index, flow) if isinstance(node, ir.Indexed) else flow
        return _Target(base.holder, _Node(base.where, index), whole=False)

    def _load(self, target: _Target, view: ir.View, flow: _Node) -> _Node:
        if view.space == "function":
            return _Node(flow, target.where, self._held[target.holder])
        if view.writable:
            return _Node(cause=f"`{target.holder.name}`, writable memory that {view.at} reads")
        return _Node(flow, target.where)

    def _store(self, target: _Target, value: _Node) -> None:
        if kept := self._held.get(target.holder):
            self._held[target.holder] = value if target.whole else _Node(value, kept, target.where)


def _input_cause(function: ir.Function, parameter: ir.Named) -> str | None:
    kind = parameter.type
    inputs = kind.members if isinstance(kind, Struct) else [parameter]
    for each in inputs if function.is_entry else ():
        if each.builtin not in _UNIFORM_INPUTS:
            if parameter.name == each.builtin:
                return f"the `{each.builtin}`"
            holds = "holds" if isinstance(kind, Struct) else "is"
            return f"`{parameter.name}`, which {holds} the `{each.builtin}`"
    return None


def _finding(barrier: ir.Barrier, call: Place, cause: str) -> Finding:
    through = "" if call == barrier.at else f", called through {call},"
    return Finding(
        barrier.at,
        "uniformity",
        f"this `{barrier.name}`{through} is in non-uniform control flow: whether an invocation "
        f"reaches it depends on {cause}. Move the barrier out of the branch or loop, and ahead of "
        "any early exit; or read the condition with `workgroupUniformLoad`.",
    )
