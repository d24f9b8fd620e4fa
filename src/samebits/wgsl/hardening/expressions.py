"""Writes expressions. A pointer is followed as it is written, so it is no value in the output."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from samebits.wgsl import ir
from samebits.wgsl.choices import indexings
from samebits.wgsl.hardening.columns import has_narrow, is_narrow, joined
from samebits.wgsl.hardening.comments import Comments
from samebits.wgsl.hardening.cures import Cures
from samebits.wgsl.hardening.floats import Floats
from samebits.wgsl.hardening.output import Output
from samebits.wgsl.hardening.spelling import Spelling
from samebits.wgsl.operations import ONES, flat
from samebits.wgsl.types import (
    BOOL,
    F32,
    I32,
    U32,
    Array,
    Matrix,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
)

_PRODUCTS, _SUMS = ("*", "/", "%"), ("+", "-")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

# For each operator, those that may stand at the top of its operands with no parentheses.
_TIGHTER = {
    **dict.fromkeys(_SUMS, _PRODUCTS),
    **dict.fromkeys(_COMPARISONS, (*_PRODUCTS, *_SUMS)),
    **dict.fromkeys(("&&", "||"), (*_PRODUCTS, *_SUMS, *_COMPARISONS)),
}
_CHAINS = (_PRODUCTS, _SUMS, ("&",), ("|",), ("^",), ("&&",), ("||",))

# SwiftShader gets these wrong when it works them out itself, on a vector with a zero in it.
_MISFOLDED = ("|", "^", "unary ~", "/", "%", "<<", ">>", *_COMPARISONS)


class Text(NamedTuple):
    """`top` is the operator that is applied last, if one is: `unary` for any before its operand."""

    text: str
    top: str = ""

    def __str__(self) -> str:
        return self.text

    @property
    def whole(self) -> str:
        return f"({self.text})" if self.top else self.text


@dataclass(frozen=True)
class Path:
    """Some of a variable. `steps` lead into it, with `{0}`, `{1}` and so on for its `indices`.

    The variable is `root`, or is what the parameter `root` points to. With no `root`, the steps
    begin with a matrix that they join from its columns.
    """

    root: str
    variable: Type
    local: bool
    pointed: bool = False
    steps: str = ""
    indices: tuple[tuple[str, Type], ...] = ()

    def __str__(self) -> str:
        root = f"(*{self.root})" if self.pointed else self.root
        return root + self.steps.format(*[text for text, _ in self.indices])


@dataclass(frozen=True)
class Context:
    """What the functions of a module share.

    `variable` and `function` give a declaration's name, and write it if it is new. `steering` must
    stay uniform. `exposed` reads need a cure, and `optional` ones a test of their indices.
    `overridable` is whether the module has an override.
    """

    output: Output
    comments: Comments
    spelling: Spelling
    floats: Floats
    cures: Cures
    steering: set[ir.Node]
    exposed: set[ir.Node]
    optional: set[ir.Load]
    overridable: bool
    variable: Callable[[ir.Variable], str]
    function: Callable[[ir.Function, Sequence[Path]], str]


def is_fixed(node: ir.Expression) -> bool:
    """Whether it is still known before the shader runs, once it is hardened."""
    if not isinstance(node, ir.Constant):
        return False
    unknown = (x for x in node.walk() if isinstance(x, ir.Constant) and x.value is None)
    return not any(x.type.scalar == F32 or isinstance(x.origin, ir.FloatOperation) for x in unknown)


def call(name: str, arguments: Iterable[Text | str]) -> Text:
    """In `f(a < b, c > d)`, WGSL would read a template."""
    texts = [x.whole if isinstance(x, Text) and x.top == "<" else str(x) for x in arguments]
    return Text(f"{name}({', '.join(texts)})")


def infix(sign: str, left: Text, right: Text) -> Text:
    tighter = ("", "unary", *_TIGHTER.get(sign, ()))
    chained = any(sign in chain and left.top in chain for chain in _CHAINS)
    first = left.text if chained or left.top in tighter else left.whole
    return Text(f"{first} {sign} {right.text if right.top in tighter else right.whole}", sign)


class Expressions:
    """`values` and `paths` say what each of the function's own names has become."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._spelling = context.spelling
        self.values: dict[ir.Named, str] = {}
        self.paths: dict[ir.Named | ir.Variable, Path] = {}
        self.varying: set[ir.Named] = set()
        self._overridden = False

    def varies(self, node: ir.Expression) -> bool:
        """Whether it plainly depends on the inputs, so that no compiler can work it out."""
        return any(
            (isinstance(each, ir.Use) and each.named in self.varying)
            or (isinstance(each, ir.Load) and each.view.space not in ("function", "private"))
            for each in node.walk()
        )

    def value(self, node: ir.Expression) -> Text:
        match node:
            case ir.Constant():
                return self._constant(node)
            case _ if isinstance(node.type, Pointer):
                path = self.pointee(node)
                return Text(f"&{path}", "unary") if path.root else Text(str(path))
            case ir.Use():
                return Text(self.values[node.named])
            case ir.Load():
                return self._load(node)
            case ir.FloatOperation():
                uniform = self._overridden or node in self._context.steering
                name = self._context.floats.function(
                    node.name, node.kinds, node.type, uniform=uniform
                )
                return call(name, map(self.value, node.operands))
            case ir.Operation():
                return self._operation(node, [self.value(operand) for operand in node.operands])
            case ir.Logical():
                sign = "||" if node.decisive else "&&"
                return infix(sign, self.value(node.left), self.value(node.right))
            case ir.Construct():
                return self._construct(node)
            case ir.Pick():
                return self._pick(node)
            case ir.Element():
                return Text(f"{self.value(node.base).whole}[{self.value(node.index)}]")
            case ir.Invoke():
                return self._invoke(node)
            case ir.ArrayLength():
                return Text(f"arrayLength(&{self.path(node.view)})")
            case ir.AtomicCall():
                place = f"&{self.path(node.view)}"
                return call(
                    node.name, [place, *([self.value(node.operand)] if node.operand else [])]
                )
        assert isinstance(node, ir.Barrier)
        return call(node.name, [f"&{self.path(node.view)}"] if node.view else [])

    def path(self, view: ir.View) -> Path:
        path = self._path(view)
        if view.space == "uniform" and path.root and is_narrow(view.type):
            steps = joined(path.root + path.steps, view.type, self._spelling.constructed)
            return replace(path, root="", steps=steps)
        return path

    def _path(self, view: ir.View) -> Path:
        if isinstance(view, ir.Root):
            if view.space == "function":
                return self.paths[view.variable]
            return Path(self._context.variable(view.variable), view.type, local=False)
        if isinstance(view, ir.Dereference):
            return self.pointee(view.pointer)
        assert isinstance(view, ir.Part | ir.Indexed)
        base, kind = self.path(view.base), view.base.type
        if isinstance(view, ir.Indexed):
            index = (str(self.value(view.index)), view.index.type)
            steps = f"{base.steps}[{{{len(base.indices)}}}]"
            return replace(base, steps=steps, indices=(*base.indices, index))
        if isinstance(kind, Struct):
            step = next(f".{m.name}" for m in kind.members if m.offset == 4 * view.offset)
        elif isinstance(kind, Array | Matrix):
            step = f"[{4 * view.offset // kind.stride}]"
        else:
            step = f".{'xyzw'[view.offset]}"
        return replace(base, steps=base.steps + step)

    def pointee(self, node: ir.Expression) -> Path:
        if isinstance(node, ir.Use):
            return self.paths[node.named]
        assert isinstance(node, ir.Address)
        return self.path(node.view)

    def _constant(self, node: ir.Constant) -> Text:
        if node.origin:
            outer, self._overridden = self._overridden, True
            text = self.value(node.origin)
            self._overridden = outer
            return text
        if node.value is None:
            name = str(node.name)
            return call(self._context.cures.bits_of(name), []) if node.type == F32 else Text(name)
        spelt = self._spelling.constant(node)
        return Text(spelt, "unary" if spelt.startswith("-") else "")

    def _load(self, node: ir.Load) -> Text:
        path, context = self.path(node.view), self._context
        tests = ["sb_always"] if node in context.exposed and node not in context.steering else []
        if node.view.space == "uniform" and path.root and has_narrow(node.type):
            steps = joined(path.root + path.steps, node.type, self._spelling.constructed)
            path = replace(path, root="", steps=steps)
        # A joined value has each index several times, so a function takes them.
        if not tests and node not in context.optional and (path.root or not path.indices):
            return Text(str(path))
        parameters = {f"sb_i{k}": self._spelling.type(x) for k, (_, x) in enumerate(path.indices)}
        own = replace(path, indices=tuple((name, U32) for name in parameters))
        arguments = [f"({text})" if "<" in text else text for text, _ in path.indices]
        if path.local:
            own = replace(own, root="sb_whole", pointed=True)
            parameters["sb_whole"] = f"ptr<function, {self._spelling.type(path.variable)}>"
            arguments.append(f"&{path.root}")
        for k, step in enumerate(indexings(node.view) if node in context.optional else ()):
            tests.append(f"u32(sb_i{k}) < {self._length(step.base)}")
        return call(
            context.cures.read(str(own), parameters, " && ".join(tests) or "true", node.type),
            arguments,
        )

    def _length(self, view: ir.View) -> str:
        kind = view.type
        assert isinstance(kind, Array | Matrix | Vector)
        if isinstance(kind, Array) and kind.overridden:
            return f"u32({self.value(kind.length)})"
        return f"{kind.count}u" if kind.count else f"arrayLength(&{self.path(view)})"

    def _operation(self, node: ir.Operation, operands: list[Text]) -> Text:
        name, kind, cures = node.name, node.type, self._context.cures
        spelt = self._spelling.type(kind)
        # A compiler works out an override's expression, and no driver has a say in it.
        at_run_time = not all(map(is_fixed, node.operands))
        if name in ("to word", "to bool"):
            same = spelt == self._spelling.type(node.operands[0].type)
            return operands[0] if same else call(spelt, operands)
        if at_run_time:
            misfolded = name in _MISFOLDED and node.scalar != BOOL and isinstance(kind, Vector)
            misfolded = misfolded and not self.varies(node)
            if name in ("/", "%") and (misfolded or not _is_safe_division(node)):
                pairs = zip(operands, node.operands, strict=True)
                both = [text if x.type == kind else call(spelt, [text]) for text, x in pairs]
                return call(cures.division(name, kind), both)
            if misfolded and isinstance(kind, Vector):
                return call(
                    cures.by_component(name, [x.type for x in node.operands], kind), operands
                )
            if name in ("<<", ">>") and not _is_below_32(node.operands[1]):
                mask = "31u" if kind.scalars == 1 else f"vec{kind.scalars}u(31u)"
                return infix(name, operands[0], infix("&", operands[1], Text(mask)))
            if name.startswith("pack4x"):
                return call(cures.pack(node), operands)
        if name == "clamp":
            return call("min", [call("max", operands[:2]), operands[2]])
        if (name, node.scalar) == ("abs", U32):
            return operands[0]
        if name.startswith("unary"):
            return Text(name[-1] + operands[0].whole, "unary")
        return call(name, operands) if name.isidentifier() else infix(name, *operands)

    def _construct(self, node: ir.Construct) -> Text:
        kind, parts = node.type, [self.value(part) for part in node.parts]
        texts = [part.whole if part.top == "<" else part.text for part in parts]
        if isinstance(kind, Matrix) and len(texts) > kind.count:
            rows = kind.element.count
            columns = [texts[at : at + rows] for at in range(0, len(texts), rows)]
            texts = [self._spelling.constructed(kind.element, column) for column in columns]
        return Text(self._spelling.constructed(kind, texts))

    def _pick(self, node: ir.Pick) -> Text:
        base, kind, first = self.value(node.base), node.base.type, node.positions[0]
        if isinstance(kind, Scalar):
            return call(self._spelling.type(node.type), [base])
        if isinstance(kind, Vector):
            return Text(f"{base.whole}.{''.join('xyzw'[at] for at in node.positions)}")
        if not isinstance(kind, Struct):
            return Text(f"{base.whole}[{first // node.type.scalars}]")
        for member in kind.members:
            if (first := first - member.type.scalars) < 0:
                break
        return Text(f"{base.whole}.{member.name}")

    def _invoke(self, node: ir.Invoke) -> Text:
        """A pointer is passed as its indices, after one to the whole variable if that is local."""
        paths, arguments = [], list[Text | str]()
        for argument in node.arguments:
            if isinstance(argument.type, Pointer):
                paths.append(path := self.pointee(argument))
                arguments += [path.root if path.pointed else f"&{path.root}"] * path.local
                arguments += [f"({text})" if "<" in text else text for text, _ in path.indices]
            else:
                arguments.append(self.value(argument))
        return call(self._context.function(node.function, paths), arguments)


def _is_safe_division(node: ir.Operation) -> bool:
    divisor = node.operands[1]
    if node.scalar != I32:
        return is_fixed(divisor)
    known = isinstance(divisor, ir.Constant) and divisor.value is not None
    return node.name == "/" and known and ONES not in flat(getattr(divisor, "value", ONES))


def _is_below_32(amount: ir.Expression) -> bool:
    if isinstance(amount, ir.Operation) and amount.name == "&":
        masks = [x.value for x in amount.operands if isinstance(x, ir.Constant) and x.value]
        return any(max(flat(mask)) < 32 for mask in masks)
    return is_fixed(amount)
