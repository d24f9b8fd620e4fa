"""Checks a function's statements, with the specification's "Statements Behavior Analysis"."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile

from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, invalid, unsupported
from samebits.wgsl.ir import NEXT
from samebits.wgsl.semantics.calls import is_value
from samebits.wgsl.semantics.constants import check_size, concrete, convert, unify
from samebits.wgsl.semantics.expressions import Expressions, words
from samebits.wgsl.semantics.operators import binary
from samebits.wgsl.types import ABSTRACT, BOOL, F32, I32, NOTHING, U32, Type, nested_types


def _union(behaviors: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*behaviors)


def _after_breaks(behavior: frozenset[str]) -> frozenset[str]:
    return behavior - {"break"} | NEXT if "break" in behavior else behavior


class Statements:
    def __init__(self, expressions: Expressions, result: Type) -> None:
        self._expressions = expressions
        self._result = result
        # What encloses the statement at hand, innermost last: loop, switch or continuing.
        self._enclosing: list[str] = []
        # The statements that can end in a `continue`.
        self._continuing: set[s.Node] = set()

    def block(self, at: Place, nodes: Sequence[s.Node], inside: str | None = None) -> ir.Block:
        self._enclosing += [inside] if inside else []
        behavior, statements = NEXT, []
        for node in nodes:
            # A statement that cannot be reached is checked, and then left out.
            if (statement := self._statement(node)) and "next" in behavior:
                behavior = behavior - NEXT | statement.behavior
                statements.append(statement)
                self._continuing.update([node] if "continue" in statement.behavior else [])
        if inside:
            self._enclosing.pop()
        return ir.Block(at, behavior, tuple(statements))

    def _statement(self, node: s.Node) -> ir.Statement | None:
        match node:
            case s.Block():
                return self.block(node.at, node.statements)
            case s.Value():
                return self._declaration(node)
            case s.Assignment():
                return self._assignment(node)
            case s.Evaluation():
                return self._evaluation(node)
            case s.Jump():
                return self._jump(node)
            case s.If():
                condition = self._condition(node.condition)
                then = self.block(node.then.at, node.then.statements)
                otherwise = self._statement(node.otherwise) if node.otherwise else None
                behavior = then.behavior | (otherwise.behavior if otherwise else NEXT)
                return ir.If(node.at, behavior, condition, then, otherwise)
            case s.Switch():
                return self._switch(node)
            case s.Loop():
                return self._loop(node)
        assert isinstance(node, s.ConstAssert)
        self._expressions.assertion(node)
        return None

    def _condition(self, node: s.Node) -> ir.Expression:
        return convert(self._expressions.value(node), BOOL, "a condition")

    def _declaration(self, node: s.Value) -> ir.Statement | None:
        at, value, meanings = node.at, self._expressions.initializer(node), self._expressions.locals
        if value and node.keyword == "const":
            meanings[node] = value
            return None
        if value and node.keyword == "let":
            named = ir.Named(at, node.name, value.type)
            meanings[node] = ir.Use(at, value.type, named)
            return ir.Let(at, NEXT, named, value)
        if words(node.template) not in ([], ["function"]):
            raise invalid(at, "a variable in that address space belongs outside the function.")
        kind = value.type if value else node.type and self._expressions.type(node.type)
        if not kind or not is_value(kind):
            raise invalid(at, f"`{node.name}` needs a value or a type, of fixed size. Give it one.")
        variable = ir.Variable(at, node.name, check_size(at, kind), "function")
        meanings[node] = ir.Root(at, kind, "function", True, variable)
        return ir.Declare(at, NEXT, variable, value)

    def _assignment(self, node: s.Assignment) -> ir.Statement:
        at, target = node.at, self._expressions.expression(node.target)
        if isinstance(target, ir.Pick) and isinstance(target.base, ir.Load):
            raise unsupported(at, "an assignment to several components of a vector")
        if not isinstance(target, ir.View) or not target.writable or not target.type.fixed:
            message = "this cannot be assigned to. Use a `var`, or a buffer that is `read_write`."
            raise invalid(at, message)
        if target.type.atomic:
            raise invalid(at, f"{target.type} cannot be assigned to. Use `atomicStore`.")
        if not node.value and target.type not in (I32, U32):
            raise invalid(at, "`++` and `--` take one integer. Use `+=` or `-=`.")
        if target.type.scalar == F32 or (
            target.space == "storage" and F32 in nested_types(target.type)
        ):
            self._expressions.floats.append(at)
        value = self._expressions.value(node.value) if node.value else ir.Constant(at, ABSTRACT, 1)
        previous = ir.Named(at, "", target.type) if node.operator else None
        if previous:
            value = binary(at, node.operator, ir.Use(at, target.type, previous), value)
        return ir.Assign(at, NEXT, target, convert(value, target.type, "the value"), previous)

    def _evaluation(self, node: s.Evaluation) -> ir.Statement:
        if node.phony:
            return ir.Evaluate(node.at, NEXT, self._expressions.value(node.value))
        call = self._expressions.expression(node.value)
        if isinstance(call, ir.Expression) and (
            call.type == NOTHING
            or isinstance(call, ir.AtomicCall)
            or (isinstance(call, ir.Invoke) and not call.function.must_use)
        ):
            return ir.Evaluate(node.at, NEXT, call)
        raise invalid(node.at, "the result of this call must be used. Assign it, if only to `_`.")

    def _jump(self, node: s.Jump) -> ir.Statement:
        keyword, enclosing, value = node.keyword, self._enclosing, None
        if keyword == "discard":
            raise unsupported(node.at, "`discard`")
        allowed = {
            "break": enclosing[-1:] in (["loop"], ["switch"]),
            "continue": [each for each in enclosing if each != "switch"][-1:] == ["loop"],
            "return": "continuing" not in enclosing,
        }
        if not allowed.get(keyword):
            raise invalid(node.at, f"`{keyword}` cannot stand here. Move it or remove it.")
        if keyword == "return" and bool(node.value) == (self._result == NOTHING):
            raise invalid(node.at, f"this function returns {self._result}. Make `return` agree.")
        if node.value:
            value = convert(self._expressions.value(node.value), self._result, "the result")
        return ir.Jump(node.at, frozenset({keyword}), value)

    def _switch(self, node: s.Switch) -> ir.Statement:
        labels = [(n, label) for n, clause in enumerate(node.clauses) for label in clause.selectors]
        values = [self._expressions.constant(label, "a case") for _, label in labels if label]
        unified = unify([self._expressions.value(node.selector), *values], "a case")
        selector, *constants = map(concrete, unified)
        if any(each.type not in (I32, U32) for each in (selector, *constants)):
            raise invalid(node.at, "`switch` takes an i32 or a u32. Convert the selector.")
        known = (each.value for each in constants if isinstance(each, ir.Constant))
        cases = {next(known) if label else None: number for number, label in labels}
        if len(cases) < len(labels) or None not in cases:
            raise invalid(node.at, "a `switch` needs one `default`, and no case twice. Mend it.")
        bodies = tuple(self.block(c.at, c.body.statements, "switch") for c in node.clauses)
        behavior = _after_breaks(_union(body.behavior for body in bodies))
        return ir.Switch(node.at, behavior, selector, cases, bodies)

    def _loop(self, node: s.Loop) -> ir.Statement:
        body = self.block(node.at, node.statements, "loop")
        ending = list(node.continuing.statements) if node.continuing else []
        test = None
        if ending and isinstance(last := ending[-1], s.Jump) and last.keyword == "break if":
            test = last.value
            ending.pop()
        continuing = self.block(node.at, ending, "continuing")
        break_if = self._condition(test) if test else None
        behavior = body.behavior
        if break_if and behavior & {"next", "continue"}:
            behavior |= {"break"}
        if not (behavior := _after_breaks(behavior - {"next", "continue"})):
            raise invalid(node.at, "this loop never ends. Give it a `break` or a `return`.")
        if node.continuing and "continue" in body.behavior:
            self._check_skipped(node.statements, node.continuing)
        return ir.Loop(node.at, behavior, body, continuing, break_if)

    def _check_skipped(self, body: Sequence[s.Node], continuing: s.Block) -> None:
        skipped = set(dropwhile(lambda node: node not in self._continuing, body))
        waiting: list[s.Node] = [continuing]
        for use in waiting:
            waiting += use.children()
            if isinstance(use, s.Name) and self._expressions.item.local.get(use) in skipped:
                message = f"a `continue` can skip the declaration of `{use.text}`. Move it up."
                raise invalid(use.at, message)
