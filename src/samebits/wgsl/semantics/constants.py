"""Conversions, and the evaluation of constant expressions with the errors that WGSL gives them."""

from collections.abc import Sequence
from dataclasses import replace

from samebits.wgsl import ir
from samebits.wgsl.findings import Finding, Place, Rejected, invalid, rejection
from samebits.wgsl.limits import MAX_VALUE_BYTES
from samebits.wgsl.operations import COMPONENTWISE, ONES, RULES, Value, across, flat, signed
from samebits.wgsl.types import ABSTRACT, BOOL, I32, U32, Scalar, Type, Vector

RANGES = {
    I32: range(-(2**31), 2**31),
    U32: range(2**32),
    ABSTRACT: range(-(2**63), 2**63),
    BOOL: range(2),
}


class Unevaluable(Rejected):
    """A constant expression that is well typed and has no value."""


def _unevaluable(at: Place, message: str) -> Unevaluable:
    return Unevaluable([Finding(at, "invalid", message)])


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
    scalars = [False if leaf == BOOL else 0 for _, leaf in check_size(at, kind).leaves]
    return ir.Constant(at, kind, shaped(kind, scalars))


def convert(expression: ir.Expression, kind: Type, what: str) -> ir.Expression:
    """`expression` as that type. Only an abstract integer changes its type unasked."""
    at, given, scalar = expression.at, expression.type, kind.scalar
    if given == kind:
        return expression
    if given.scalar != ABSTRACT or not scalar or scalar == BOOL or given.holding(scalar) != kind:
        raise invalid(at, f"{what} must be {kind}, and is {given}. Convert it, or change the type.")
    for number in (known := numbers(expression)):
        if number not in RANGES[scalar]:
            raise _unevaluable(at, f"{number} does not fit {scalar}. Use a type that holds it.")
    return ir.Constant(at, kind, shaped(kind, [number & ONES for number in known]))


def concrete(expression: ir.Expression) -> ir.Expression:
    if expression.type.scalar != ABSTRACT:
        return expression
    return convert(expression, expression.type.holding(I32), "this")


def unify(expressions: Sequence[ir.Expression], what: str) -> list[ir.Expression]:
    """The expressions with one type of scalar among them. Their shapes stay as they are."""
    scalar = next((e.type.scalar for e in expressions if e.type.scalar != ABSTRACT), ABSTRACT)
    return [convert(e, e.type.holding(scalar) if scalar else e.type, what) for e in expressions]


def fold(node: ir.Expression, operands: Sequence[ir.Expression]) -> ir.Expression:
    """The node, or its value if its operands are all constants."""
    if isinstance(node, ir.Operation):
        _check_operands(node)
    constants = [operand for operand in operands if isinstance(operand, ir.Constant)]
    if len(constants) < len(operands):
        return node
    values = [constant.value for constant in constants]
    result = ir.Constant(node.at, node.type, None, any(c.overridden for c in constants))
    return result if None in values else replace(result, value=_evaluate(node, values))


def _evaluate(node: ir.Expression, values: list[Value]) -> Value:
    if isinstance(node, ir.Construct):
        return [scalar for value in values for scalar in flat(value)]
    if isinstance(node, ir.Pick):
        return shaped(node.type, [flat(values[0])[position] for position in node.positions])
    if isinstance(node, ir.Logical):
        return node.decisive if node.decisive in values else not node.decisive
    assert isinstance(node, ir.Operation)
    rule = RULES[node.name][node.scalar.name]
    if isinstance(node.type, Vector) and node.name in COMPONENTWISE:
        rule = across(rule, node.type.count)
    value = rule(*values)
    if node.type.scalar == ABSTRACT and any(x not in RANGES[ABSTRACT] for x in flat(value)):
        raise _unevaluable(node.at, "this constant overflows 64 bits. Use smaller numbers.")
    return value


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
        raise _unevaluable(node.at, f"{fault}, which WGSL forbids. Change the operands.")
