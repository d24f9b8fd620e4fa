"""Writes a function's statements."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from samebits.wgsl import ir
from samebits.wgsl.drivers import sets_component
from samebits.wgsl.findings import Place
from samebits.wgsl.hardening.expressions import Context, Expressions, Path, Text, call
from samebits.wgsl.hardening.lines import braced, wrapped
from samebits.wgsl.types import Array, Pointer, Struct, Type, Vector

Lines = list[str]


def _has_effects(node: ir.Node) -> bool:
    return any(isinstance(each, ir.Invoke | ir.AtomicCall | ir.Barrier) for each in node.walk())


def _compound(target: str, value: Text, scalar: bool) -> str:
    """As `+=` or `++` again, if hardening has left the operator as it was."""
    if (rest := value.text.removeprefix(f"{target} {value.top} ")) == value.text:
        return f"{target} = {value};"
    step = rest in ("1u", "1i") and value.top in ("+", "-") and scalar
    return f"{target}{value.top * 2};" if step else f"{target} {value.top}= {rest};"


class Statements:
    def __init__(self, context: Context, function: ir.Function) -> None:
        self._context = context
        self._spelling = context.spelling
        self.expressions = Expressions(context)
        self._value = self.expressions.value
        self._visible: dict[str, None] = {}
        self._commented = {function.at}
        # wgpu works a `let` out again where a loop's `continuing` uses it, but not a `var`.
        self._carried: set[ir.Named] = set()
        for loop in function.nodes:
            if isinstance(loop, ir.Loop) and _counted(loop) is None:
                ending = [*loop.continuing.walk(), *(loop.break_if.walk() if loop.break_if else ())]
                if used := {node.named for node in ending if isinstance(node, ir.Use)}:
                    own = (*loop.body.statements, *loop.continuing.statements)
                    self._carried |= used & {x.named for x in own if isinstance(x, ir.Let)}

    def name(self, wanted: str, *, new: bool = False) -> str:
        name = self._context.output.local(wanted, self._visible, new=new)
        self._visible[name] = None
        return name

    def body(self, node: ir.Block) -> Lines:
        with self._scope():
            return self._each(node.statements)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        before = len(self._visible)
        yield
        while len(self._visible) > before:
            self._visible.popitem()

    def _each(self, nodes: Iterable[ir.Statement]) -> Lines:
        lines = []
        for node in nodes:
            first = self._is_first(node.at)
            own = self._statement(node)
            lines += self._context.comments.around(node.at, own) if first else own
        return lines

    def _is_first(self, at: Place) -> bool:
        first = at not in self._commented
        self._commented.add(at)
        return first

    def _statement(self, node: ir.Statement) -> Lines:
        match node:
            case ir.Block(statements=[ir.Let() | ir.Declare() as start, ir.Loop() as loop]):
                with self._scope():
                    return self._loop(loop, self._simple(start))
            case ir.Block():
                return braced("", self.body(node))
            case ir.Loop():
                return self._loop(node, [])
            case ir.If():
                return self._if(node)
            case ir.Switch():
                return self._switch(node)
        return [part for line in self._simple(node) for part in wrapped(line)]

    def _simple(self, node: ir.Statement) -> Lines:
        expressions = self.expressions
        match node:
            case ir.Let():
                keyword = "var" if node.named in self._carried else self._keyword(node.value)
                if isinstance(node.named.type, Pointer):
                    path = expressions.pointee(node.value)
                    lines, expressions.paths[node.named] = self._settled(
                        path, node.named.name, keyword
                    )
                    return lines
                value = self._value(node.value)
                expressions.varying.update([node.named] if expressions.varies(node.value) else ())
                expressions.values[node.named] = name = self.name(node.named.name)
                return [f"{keyword} {name} = {value};"]
            case ir.Declare():
                kind = node.variable.type
                # With no value, it would keep its last one in a loop.
                first = self._value(node.value) if node.value else self._spelling.zero(kind)
                expressions.paths[node.variable] = Path(self.name(node.variable.name), kind, True)
                return [f"var {expressions.paths[node.variable]} = {first};"]
            case ir.Assign():
                return self._assign(node)
            case ir.Evaluate(value=ir.Constant()):
                return []
            case ir.Evaluate():
                is_call = isinstance(node.value, ir.Invoke | ir.AtomicCall)
                is_call |= isinstance(node.value, ir.Barrier) and not node.value.view
                return [f"{'' if is_call else '_ = '}{self._value(node.value)};"]
        assert isinstance(node, ir.Jump)
        return [f"return {self._value(node.value)};" if node.value else f"{min(node.behavior)};"]

    def _keyword(self, value: ir.Expression) -> str:
        """As it sets overrides, wgpu folds a `let` of a constant, and may break the function."""
        return "var" if self._context.overridable and isinstance(value, ir.Constant) else "let"

    def _settled(self, path: Path, stem: str, keyword: str = "let") -> tuple[Lines, Path]:
        """With each index worked out now, and once."""
        names = [self.name(f"{stem}_at", new=True) for _ in path.indices]
        pairs = list(zip(names, path.indices, strict=True))
        lines = [f"{keyword} {name} = {text};" for name, (text, _) in pairs]
        return lines, replace(path, indices=tuple((name, kind) for name, (_, kind) in pairs))

    def _assign(self, node: ir.Assign) -> Lines:
        target, path, lines = node.target, self.expressions.path(node.target), list[str]()
        component = sets_component(node)
        piecemeal = target.space == "storage" and self._spelling.is_padded(target.type)
        if (
            piecemeal
            or (component and _has_effects(node))
            or (node.previous and _has_effects(target))
        ):
            lines, path = self._settled(path, "store")
        if node.previous:
            self.expressions.values[node.previous] = str(path)
        value = self._value(node.value)
        if component:
            assert isinstance(target, ir.Indexed)
            assert isinstance(target.base.type, Vector)
            vector = replace(path, steps=path.steps.rpartition("[")[0], indices=path.indices[:-1])
            cure = self._context.cures.with_component(target.base.type, target.index.type)
            return [
                *lines,
                f"{vector} = {call(cure, [f'({path.indices[-1][0]})', value, str(vector)])};",
            ]
        if piecemeal:
            name = self.name("stored", new=True)
            return [
                *lines,
                f"{self._keyword(node.value)} {name} = {value};",
                *self._members(str(path), target.type, name),
            ]
        if node.previous and not _has_effects(node.value):
            return [*lines, _compound(str(path), value, target.type.scalars == 1)]
        return [*lines, f"{path} = {value};"]

    def _members(self, target: str, kind: Type, value: str) -> Lines:
        """A store that leaves the padding as it was."""
        if not self._spelling.is_padded(kind):
            return [f"{target} = {value};"]
        if isinstance(kind, Struct):
            parts = [(f".{member.name}", member.type) for member in kind.members]
        else:
            assert isinstance(kind, Array)
            parts = [(f"[{at}]", kind.element) for at in range(kind.count or 0)]
        return [x for step, part in parts for x in self._members(target + step, part, value + step)]

    def _if(self, node: ir.If) -> Lines:
        lines: Lines = []
        rest: ir.Statement | None = node
        while rest:
            head = f"if {self._value(rest.condition)}" if isinstance(rest, ir.If) else ""
            body, rest = (rest.then, rest.otherwise) if isinstance(rest, ir.If) else (rest, None)
            assert isinstance(body, ir.Block)
            lines[-1:] = braced(f"}} else {head}".rstrip() if lines else head, self.body(body))
        return lines

    def _switch(self, node: ir.Switch) -> Lines:
        selector, labels = self._value(node.selector), [list[str]() for _ in node.bodies]
        for label, body in node.cases.items():
            number = ir.Constant(node.at, node.selector.type, label)
            labels[body].append("default" if label is None else str(self._value(number)))
        lines = []
        for own, block in zip(labels, node.bodies, strict=True):
            head = "default" if own == ["default"] else f"case {', '.join(own)}"
            lines += braced(f"{head}:", self.body(block))
        return braced(f"switch {selector}", lines)

    def _loop(self, node: ir.Loop, start: Lines) -> Lines:
        """As a `for` or a `while` where it can be, with `start` in its head."""
        with self._scope():
            if counted := _counted(node):
                test = self._value(counted[0])
                update = [
                    line for each in node.continuing.statements for line in self._simple(each)
                ]
                body = self.body(counted[1])
                if len(update) > 1:
                    body = [*braced(f"if !{test.whole}", ["break;"]), *braced("", body)]
                    lines = braced("loop", [*body, *braced("continuing", update)])
                elif update or start:
                    first, start = (start[0], []) if len(start) == 1 else (";", start)
                    lines = braced(f"for ({first} {test}; {''.join(update)[:-1]})", body)
                else:
                    lines = braced(f"while {test}", body)
            else:
                body, ending = (
                    self._each(node.body.statements),
                    self._each(node.continuing.statements),
                )
                ending += (
                    wrapped(f"break if {self._value(node.break_if)};") if node.break_if else []
                )
                lines = braced("loop", body + (braced("continuing", ending) if ending else []))
        return braced("", [*start, *lines]) if start else lines


def _counted(node: ir.Loop) -> tuple[ir.Expression, ir.Block] | None:
    """The condition and the body of what was written as a `for` or a `while`."""
    match node.body.statements, node.continuing.statements, node.break_if:
        case (
            [
                ir.If(
                    then=ir.Block(statements=[]),
                    otherwise=ir.Block(statements=[ir.Jump() as jump]),
                ) as test,
                ir.Block() as body,
            ],
            [] | [ir.Assign() | ir.Evaluate()],
            None,
        ) if jump.behavior == {"break"}:
            return test.condition, body
    return None
