"""Conversions, and the evaluation of constant expressions with the errors that WGSL gives them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from samebits.wgsl import ir
from samebits.wgsl.findings import Finding, Place, Rejected, invalid, rejection
from samebits.wgsl.floats import abstract
from samebits.wgsl.floats.steps import rule_of
from samebits.wgsl.limits import MAX_VALUE_BYTES
from samebits.wgsl.operations import COMPONENTWISE, ONES, RULES, Value, across, flat, signed
from samebits.wgsl.types import (
    ABSTRACT,
    ABSTRACT_FLOAT,
    ABSTRACTS,
    BOOL,
    F32,
    FLOATS,
    I32,
    U32,
    Scalar,
    Type,
    Vector,
)

RANGES = {
    I32: range(-(2**31), 2**31),
    U32: range(2**32),
    ABSTRACT: range(-(2**63), 2**63),
    BOOL: range(2),
}


class Unevaluable(Rejected):
    """A constant expression that is well typed and has no value."""


def unevaluable(at: Place, message: str) -> Unevaluable:
    return Unevaluable([Finding(at, "invalid", message)])


def mismatch(at: Place, name: str, operands: Sequence[ir.Expression]) -> Rejected:
    given = ", ".join(str(operand.type) for operand in operands)
    name = name.removeprefix("unary ")
    return invalid(at, f"`{name}` cannot take ({given}). Give it operands of types that it takes.")


def is_const(expression: ir.Expression) -> bool:
    return isinstance(expression, ir.Constant) and not expression.overridden


def numbers(expression: ir.Expression) -> list[int]:
    """The numbers that a scalar or a vector is known to hold, or none."""
    if not isinstance(expression, ir.Constant) or expression.value is None:
        return []
    return [signed(x) if expression.type.scalar == I32 else x for x in flat(expression.value)]


def shaped(kind: Type, scalars: list[Value]) -> Value:
    return scalars[0] if isinstance(kind, Scalar) else scalars


def check_size(at: Place, kind: Type) -> Type:
    if kind.size > MAX_VALUE_BYTES:
        message = f"{kind} is over {MAX_VALUE_BYTES} bytes. Keep it in a buffer, and use its parts."
        raise rejection(at, "limit", message)
    return kind


def zero(at: Place, kind: Type) -> ir.Constant:
    zeros = {BOOL: False, ABSTRACT_FLOAT: 0.0}
    scalars = [zeros.get(leaf, 0) for _, leaf in check_size(at, kind).leaves]
    return ir.Constant(at, kind, shaped(kind, scalars))


def convert(expression: ir.Expression, kind: Type, what: str) -> ir.Expression:
    """`expression` as that type. Only an abstract number changes its type unasked."""
    at, given, scalar = expression.at, expression.type, kind.scalar
    if given == kind:
        return expression
    becomes = scalar != BOOL if given.scalar == ABSTRACT else scalar == F32
    if given.scalar not in ABSTRACTS or not scalar or not becomes or given.holding(scalar) != kind:
        raise invalid(at, f"{what} must be {kind}, and is {given}. Convert it, or change the type.")
    assert isinstance(expression, ir.Constant)
    scalars = [_converted(at, number, scalar) for number in numbers(expression)]
    return ir.Constant(at, kind, shaped(kind, scalars), name=expression.name)


def _converted(at: Place, number: int, scalar: Scalar) -> int | float:
    if scalar == ABSTRACT_FLOAT:
        return float(number)
    bits = abstract.bits_of(number) if scalar == F32 else number & ONES
    if not (abstract.is_finite(bits) if scalar == F32 else number in RANGES[scalar]):
        raise unevaluable(at, f"{number} does not fit {scalar}. Use a type that holds it.")
    return bits


def concrete(expression: ir.Expression) -> ir.Expression:
    if (scalar := expression.type.scalar) not in ABSTRACTS:
        return expression
    return convert(expression, expression.type.holding(I32 if scalar == ABSTRACT else F32), "this")


def unify(expressions: Sequence[ir.Expression], what: str) -> list[ir.Expression]:
    """The expressions with one type of scalar among them. Their shapes stay as they are."""
    scalars = [expression.type.scalar for expression in expressions]
    loosest = ABSTRACT_FLOAT if ABSTRACT_FLOAT in scalars else ABSTRACT
    scalar = next((each for each in scalars if each not in ABSTRACTS), loosest)
    return [convert(e, e.type.holding(scalar) if scalar else e.type, what) for e in expressions]


def fold(node: ir.Expression, operands: Sequence[ir.Expression]) -> ir.Expression:
    """The node, or its value if its operands are all constants."""
    if isinstance(node, ir.Operation) and node.scalar not in FLOATS:
        _check_operands(node)
    constants = [operand for operand in operands if isinstance(operand, ir.Constant)]
    if len(constants) < len(operands):
        return node
    values = [constant.value for constant in constants]
    result = ir.Constant(node.at, node.type, None, any(c.overridden for c in constants))
    if None in values:
        return replace(result, origin=node)
    return replace(result, value=_evaluate(node, values))


def _evaluate(node: ir.Expression, values: list[Value]) -> Value:
    if isinstance(node, ir.Construct):
        return [scalar for value in values for scalar in flat(value)]
    if isinstance(node, ir.Pick):
        return shaped(node.type, [flat(values[0])[position] for position in node.positions])
    if isinstance(node, ir.Logical):
        return node.decisive if node.decisive in values else not node.decisive
    assert isinstance(node, ir.Operation)
    if isinstance(node, ir.FloatOperation) or (
        node.scalar in FLOATS and node.name in abstract.RULES
    ):
        return _evaluate_floats(node, values)
    rule = RULES[node.name][node.scalar.name]
    if isinstance(node.type, Vector) and node.name in COMPONENTWISE:
        rule = across(rule, node.type.count)
    value = rule(*values)
    if node.type.scalar == ABSTRACT and any(x not in RANGES[ABSTRACT] for x in flat(value)):
        raise unevaluable(node.at, "this constant overflows 64 bits. Use smaller numbers.")
    return value


def _evaluate_floats(node: ir.Operation, values: list[Value]) -> Value:
    """Only a `bitcast` can make a constant that is not finite, and what follows from one may be."""
    if isinstance(node, ir.FloatOperation):
        with np.errstate(all="ignore"):
            value = rule_of(node.name, node.kinds)(*values)
        if _is_finite(node.type, value) or not all(map(_is_finite, node.kinds, values)):
            return value
    else:
        rule = abstract.RULES[node.name]
        with suppress(ArithmeticError, ValueError):
            value = (across(rule, node.type.scalars) if node.type.scalars > 1 else rule)(*values)
            if all(map(math.isfinite, flat(value))):
                return value
    message = "this constant is infinite or not a number, which WGSL forbids. Change the operands."
    raise unevaluable(node.at, message)


def _is_finite(kind: Type, value: Value) -> bool:
    pairs = zip(kind.leaves, flat(value), strict=True)
    return all(abstract.is_finite(bits) for (_, leaf), bits in pairs if leaf == F32)


def _check_operands(node: ir.Operation) -> None:
    """What is defined at run time is an error when the operands that cause it are constants."""
    name, known = node.name, [numbers(operand) for operand in node.operands]
    width = node.type.scalars

    def pairs(first: int) -> list[tuple[int, int]]:
        a, b = (k * width if len(k) == 1 else k for k in known[first:])
        return list(zip(a, b, strict=False))

    fault = None
    if name in ("/", "%"):
        if 0 in known[1]:
            fault = "the divisor is a constant zero"
        elif node.scalar != U32 and (RANGES[node.scalar][0], -1) in pairs(0):
            fault = "the lowest integer over -1 overflows"
    elif name in ("<<", ">>") and node.scalar != ABSTRACT:
        if any(amount > 31 for amount in known[1]):
            fault = "the amount of this shift is a constant past 31"
        elif name == "<<" and any(a << b not in RANGES[node.scalar] for a, b in pairs(0)):
            fault = f"this shift of constants overflows {node.scalar}"
    elif name == "clamp" and any(low > high for low, high in pairs(1)):
        fault = "the constant bounds of this `clamp` cross"
    elif name in ("extractBits", "insertBits") and any(a + b > 32 for a, b in pairs(-2)):
        fault = "the constant offset and count pass bit 31"
    if fault:
        raise unevaluable(node.at, f"{fault}, which WGSL forbids. Change the operands.")
