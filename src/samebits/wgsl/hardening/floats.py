"""Writes each float operator and built-in function as a WGSL function, from its definition."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Literal

from samebits.scalar.function import Function
from samebits.scalar.simplifying import for_adapters
from samebits.wgsl.floats.steps import is_componentwise, result_steps, traced
from samebits.wgsl.hardening.lines import braced, wrapped
from samebits.wgsl.hardening.output import WORDS, Output
from samebits.wgsl.hardening.spelling import Spelling
from samebits.wgsl.types import I32, Matrix, Scalar, Struct, Type, Vector

Arithmetic = Literal["soft", "auto"]

_INTEGER_STEPS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "quotient": "({0} / max({1}, 1u))",
    **dict.fromkeys(("and", "both"), "({0} & {1})"),
    **dict.fromkeys(("or", "either"), "({0} | {1})"),
    "xor": "({0} ^ {1})",
    "shift_left": "({0} << {1})",
    "shift_right": "({0} >> {1})",
    "shift_right_signed": "bitcast<u32>(bitcast<i32>({0}) >> {1})",
    "leading_zeros": "countLeadingZeros({0})",
    "equal": "({0} == {1})",
    "less": "({0} < {1})",
    "less_signed": "(bitcast<i32>({0}) < bitcast<i32>({1}))",
    "not": "!{0}",
    "select": "select({2}, {1}, {0})",
}

# Each float step's routine, after `sb_soft_`, `sb_guarded_` or `sb_pinned_`.
_ROUNDED = {"f_add": "add", "f_subtract": "sub", "f_multiply": "mul"}
_CORRECTED = {"f_divide": "quotient", "f_sqrt": "root"}
_EXACT = {"f_floor": "floor", "f_to_int": "to_whole", "f_from_int": "from_whole"}
_FLOAT_STEPS = _ROUNDED | _CORRECTED | _EXACT

_LONGEST_INLINED = 36


class Floats:
    """Makes each function when it is first asked for. `arithmetic` is the module's."""

    def __init__(self, output: Output, spelling: Spelling, arithmetic: Arithmetic) -> None:
        self._output = output
        self._spelling = spelling
        self._arithmetic = arithmetic

    def function(self, name: str, kinds: tuple[Type, ...], result: Type, *, uniform: bool) -> str:
        """A `uniform` one is `soft` in any module, since to WGSL the pins are not uniform."""
        soft = uniform or self._arithmetic == "soft"
        word = WORDS.get(name, name.replace(" ", "_"))
        word = f"{kinds[0].scalar}_{word}" if name == "to f32" else word
        shapes = [_shape(kind) for kind in kinds]
        shapes = [] if set(shapes) == {"1"} else shapes[:1] if len(set(shapes)) == 1 else shapes
        called = "_".join(
            ["sb", *["uniform"] * (soft and self._arithmetic == "auto"), word, *shapes]
        )
        if called in self._output:
            return called
        operands = list(zip("abc", kinds, strict=False))
        words = [list(_words(*operand)) for operand in operands]
        scalars = tuple(kind.scalar or kind for kind in kinds)
        if isinstance(result, Vector) and _is_long(name, scalars):
            each = self.function(name, scalars, result.element, uniform=uniform)
            parts = [[f"{x}.{c}" if k.scalars > 1 else x for x, k in operands] for c in "xyzw"]
            calls = [f"{each}({', '.join(part)})" for part in parts[: result.count]]
            body = wrapped(f"return {self._spelling.constructed(result, calls)};")
        else:
            body = self._body(
                traced(name, kinds), [w for each in words for w in each], result, soft
            )
        parameters = ", ".join(f"{x}: {self._spelling.type(kind)}" for x, kind in operands)
        head = f"fn {called}({parameters}) -> {self._spelling.type(result)}"
        return self._output.add(called, "\n".join(braced(head, body)))

    def _body(self, function: Function, inputs: list[str], result: Type, soft: bool) -> list[str]:
        restated = for_adapters(_unguarded(function, False) if soft else function)
        lines, outputs, _ = _lines(restated, inputs, soft, "v")
        value = self._joined(result, iter(outputs))
        rounded = [step for step in function.steps if step.op in _ROUNDED | _CORRECTED]
        if soft or len(rounded) < 2 or any(x.unguarded or x.op in _CORRECTED for x in rounded):
            return [*lines, *wrapped(f"return {value};")]
        # One test of all the steps' results costs less than a branch after each.
        hasty = for_adapters(_unguarded(function, True))
        first, outputs, results = _lines(hasty, inputs, soft, "u", named=True)
        doubt = reduce("max({}, {})".format, [f"sb_doubt({each})" for each in results])
        return [
            *first,
            *wrapped(f"var result = {self._joined(result, iter(outputs))};"),
            *braced(f"if {doubt} >= SB_DOUBTFUL", [*lines, *wrapped(f"result = {value};")]),
            "return result;",
        ]

    def _joined(self, kind: Type, words: Iterator[str]) -> str:
        if isinstance(kind, Scalar):
            return f"bitcast<i32>({next(words)})" if kind == I32 else next(words)
        return self._spelling.constructed(kind, [self._joined(p, words) for _, p in kind.parts()])


def _shape(kind: Type) -> str:
    return f"{kind.count}x{kind.element.count}" if isinstance(kind, Matrix) else str(kind.scalars)


def _is_long(name: str, scalars: tuple[Type, ...]) -> bool:
    """Whether a vector's function should call a scalar's, rather than repeat its steps."""
    return is_componentwise(name) and sum(bool(x.args) for x in traced(name, scalars).steps) > 4


def _words(text: str, kind: Type) -> Iterator[str]:
    assert not isinstance(kind, Struct)
    if isinstance(kind, Scalar):
        yield f"bitcast<u32>({text})" if kind == I32 else text
    for at, (_, part) in enumerate(kind.parts()):
        yield from _words(
            f"{text}.{'xyzw'[at]}" if isinstance(kind, Vector) else f"{text}[{at}]", part
        )


def _unguarded(function: Function, unguarded: bool) -> Function:
    steps = [x._replace(unguarded=unguarded and x.op in _ROUNDED) for x in function.steps]
    return replace(function, steps=tuple(steps))


def _lines(
    function: Function, inputs: list[str], soft: bool, letter: str, *, named: bool = False
) -> tuple[list[str], list[str], list[str]]:
    """The statements, and the text of each output. With `named`, that of each rounded step too."""
    results = result_steps(function)
    uses = Counter(results)
    for at in reversed(range(len(function.steps))):
        uses.update(function.steps[at].args if uses[at] else ())
    lines: list[str] = []
    texts, rounded = dict[int, str](), []
    for at, step in enumerate(function.steps):
        if not step.args:
            number = f"{step.number:#x}u" if step.number > 255 else f"{step.number}u"
            texts[at] = inputs[step.number] if step.op == "input" else number
        elif uses[at]:
            arguments = [texts[each] for each in step.args]
            if step.op.startswith("shift"):
                fixed = (amount := function.steps[step.args[1]]).op == "constant"
                arguments[1] = f"{amount.number % 32}u" if fixed else f"({arguments[1]} & 31u)"
            if step.op in _FLOAT_STEPS:
                bare = step.op in _EXACT or (step.unguarded and step.op in _ROUNDED)
                way = "soft" if soft else "pinned" if bare else "guarded"
                text = f"sb_{way}_{_FLOAT_STEPS[step.op]}({', '.join(arguments)})"
            else:
                text = _INTEGER_STEPS[step.op].format(*arguments)
            watched = named and step.op in _ROUNDED
            if watched or uses[at] > 1 or (len(text) > _LONGEST_INLINED and at not in results):
                name = f"{letter}{len(lines)}"
                lines.append(f"let {name} = {text[1:-1] if text[0] == '(' else text};")
                text = name
            texts[at] = text
            rounded += [text] if watched else []
    return [x for line in lines for x in wrapped(line)], [texts[at] for at in results], rounded
