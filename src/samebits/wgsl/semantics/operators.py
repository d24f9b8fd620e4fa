"""The type rules of the operators."""

from collections.abc import Sequence

from samebits.wgsl import ir
from samebits.wgsl.findings import Place
from samebits.wgsl.operations import RULES
from samebits.wgsl.semantics.constants import concrete, convert, fold, is_const, mismatch, unify
from samebits.wgsl.semantics.floats import has_floats, operate_on_floats
from samebits.wgsl.types import ABSTRACTS, BOOL, U32, Scalar, Type, Vector

_ARITHMETIC = ("+", "-", "*", "/", "%")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def operate(
    at: Place,
    name: str,
    alike: Sequence[ir.Expression],
    others: Sequence[ir.Expression] = (),
    *,
    mixed: bool = False,
    result: Type | None = None,
    result_scalar: Scalar | None = None,
) -> ir.Expression:
    """An operation on `alike`, which must agree in type, and then on `others`.

    With `mixed`, a scalar may go with a vector. The result has the operands' type by default.
    """
    scalars = {operand.type.scalar for operand in alike}
    shapes = {operand.type.scalars for operand in alike}
    if (
        not all(isinstance(operand.type, Scalar | Vector) for operand in alike)
        or len(scalars.difference(ABSTRACTS)) > 1
        or (BOOL in scalars and len(scalars) > 1)
        or len(shapes - {1} if mixed else shapes) > 1
    ):
        raise mismatch(at, name, [*alike, *others])
    alike = unify(alike, "this operand")
    if "abstract" not in RULES[name] or not all(map(is_const, others)):
        alike = [concrete(operand) for operand in alike]
    widest = max((operand.type for operand in alike), key=lambda kind: kind.scalars)
    if not (scalar := widest.scalar) or scalar.name not in RULES[name]:
        raise mismatch(at, name, [*alike, *others])
    kind = result or widest.holding(result_scalar or scalar)
    operands = (*alike, *others)
    return fold(ir.Operation(at, kind, name, scalar, operands), operands)


def unary(at: Place, sign: str, operand: ir.Expression) -> ir.Expression:
    rules = operate_on_floats if has_floats([operand]) else operate
    return rules(at, f"unary {sign}", [operand])


def binary(at: Place, sign: str, left: ir.Expression, right: ir.Expression) -> ir.Expression:
    if has_floats([left, right]):
        return operate_on_floats(at, sign, [left, right])
    if sign in ("<<", ">>"):
        amount = convert(right, left.type.holding(U32), f"the amount of `{sign}`")
        return operate(at, sign, [left], [amount])
    truth = BOOL if sign in _COMPARISONS else None
    return operate(at, sign, [left, right], mixed=sign in _ARITHMETIC, result_scalar=truth)
