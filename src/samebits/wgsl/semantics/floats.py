"""The type rules of the operators and built-in functions on floats."""

from collections.abc import Sequence
from functools import cache

from samebits.wgsl import ir
from samebits.wgsl.findings import Place
from samebits.wgsl.floats import abstract
from samebits.wgsl.semantics.constants import Unevaluable, convert, fold, mismatch, unevaluable
from samebits.wgsl.types import (
    ABSTRACT,
    ABSTRACT_FLOAT,
    ABSTRACTS,
    BOOL,
    F32,
    FLOATS,
    I32,
    U32,
    Matrix,
    Member,
    Struct,
    Type,
    Vector,
    round_up,
)

_OF_ONE = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh degrees exp exp2 floor fract inverseSqrt "
    "log log2 quantizeToF16 radians round saturate sign sin sinh sqrt tan tanh trunc"
)

# Each form is a letter for each operand, and one for the result. T is a float or a vector of them,
# V such a vector, S one float, M a matrix, and a digit a vector of that size. B and I are bools and
# i32s in the shape of T, and U is a u32. `_special` has the results marked `?`.
_FORMS = {
    **dict.fromkeys([*_OF_ONE.split(), "unary -"], "T:T"),
    **dict.fromkeys(("atan2", "max", "min", "pow", "step"), "TT:T"),
    **dict.fromkeys(("clamp", "fma", "smoothstep"), "TTT:T"),
    **dict.fromkeys(("+", "-"), "TT:T VS:V SV:V MM:M"),
    **dict.fromkeys(("/", "%"), "TT:T VS:V SV:V"),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), "TT:B"),
    **dict.fromkeys(("frexp", "modf"), "T:?"),
    **dict.fromkeys(("pack4x8snorm", "pack4x8unorm"), "4:U"),
    **dict.fromkeys(("pack2x16snorm", "pack2x16unorm", "pack2x16float"), "2:U"),
    **dict.fromkeys(("unpack4x8snorm", "unpack4x8unorm"), "U:4"),
    **dict.fromkeys(("unpack2x16snorm", "unpack2x16unorm", "unpack2x16float"), "U:2"),
    "*": "TT:T VS:V SV:V MS:M SM:M",
    "cross": "33:3",
    "determinant": "M:?",
    "distance": "TT:S",
    "dot": "VV:S",
    "faceForward": "VVV:V",
    "ldexp": "TI:T",
    "length": "T:S",
    "mix": "TTT:T VVS:V",
    "normalize": "V:V",
    "reflect": "VV:V",
    "refract": "VVS:V",
    "transpose": "M:?",
}

FUNCTIONS = frozenset(filter(str.isidentifier, _FORMS))


def has_floats(operands: Sequence[ir.Expression]) -> bool:
    return any(operand.type.scalar in FLOATS for operand in operands)


def operate_on_floats(at: Place, name: str, operands: Sequence[ir.Expression]) -> ir.Expression:
    if not (found := _overload(name, tuple(operand.type for operand in operands))):
        raise mismatch(at, name, operands)
    name, wanted, result = found
    try:
        converted = [convert(x, kind, "this") for x, kind in zip(operands, wanted, strict=True)]
        return float_operation(at, name, converted, result)
    except Unevaluable:
        if wanted[0].scalar == F32 and all(x.type.scalar in ABSTRACTS for x in operands):
            message = (
                f"samebits works out `{name}` in f32 even for numbers with no suffix, and there "
                "this has no finite value. Change the operands, or write the result as a number."
            )
            raise unevaluable(at, message) from None
        raise


def float_operation(
    at: Place, name: str, operands: Sequence[ir.Expression], result: Type
) -> ir.Expression:
    if operands[0].type.scalar == ABSTRACT_FLOAT:
        return fold(ir.Operation(at, result, name, ABSTRACT_FLOAT, tuple(operands)), operands)
    return fold(ir.FloatOperation(at, result, name, F32, tuple(operands)), operands)


@cache
def _overload(name: str, given: tuple[Type, ...]) -> tuple[str, list[Type], Type] | None:
    """The operation's own name, the types that its operands become, and its result's."""
    matrices = [kind for kind in given if isinstance(kind, Matrix)]
    stays = name in abstract.RULES and not matrices and all(k.scalar in ABSTRACTS for k in given)
    scalar = ABSTRACT_FLOAT if stays else F32
    width = next((kind.count for kind in given if isinstance(kind, Vector)), None)
    shape = Vector(scalar, width) if width else scalar
    letters: dict[str, Type | None] = {
        **{"T": shape, "V": shape if width else None, "S": scalar, "U": U32},
        **{"B": shape.holding(BOOL), "I": shape.holding(I32)},
        **{str(count): Vector(F32, count) for count in (2, 3, 4)},
        "M": matrices[0].holding(F32) if matrices else None,
    }
    for form in _FORMS.get(name, "").split():
        wanted = [kind for letter in form[:-2] if (kind := letters[letter])]
        if len(wanted) == len(given) == len(form) - 2 and all(map(_fits, given, wanted)):
            result = letters.get(form[-1]) or _special(name, wanted[0])
            return (name, wanted, result) if result else None
    wanted = [kind.holding(F32) for kind in given]
    if name == "*" and all(map(_fits, given, wanted)) and (result := _product(*wanted)):
        return "product", wanted, result
    return None


def _fits(given: Type, wanted: Type) -> bool:
    becomes = given.scalar == ABSTRACT or (given.scalar in ABSTRACTS and wanted.scalar == F32)
    return given == wanted or (becomes and given.holding(wanted.scalar or F32) == wanted)


def _product(left: Type, right: Type) -> Type | None:
    match left, right:
        case Matrix(column, count), Vector(_, rows) if count == rows:
            return column
        case Vector(), Matrix(column, count) if left == column:
            return Vector(F32, count)
        case Matrix(column, inner), Matrix(Vector(_, rows), count) if inner == rows:
            return Matrix(column, count)
    return None


@cache
def _special(name: str, kind: Type) -> Type | None:
    if isinstance(kind, Matrix):
        if name == "transpose":
            return Matrix(Vector(F32, kind.count), kind.element.count)
        return F32 if kind.count == kind.element.count else None
    second = ("exp", kind.holding(I32)) if name == "frexp" else ("whole", kind)
    step, nowhere = round_up(kind.size, kind.alignment), Place("", 0)
    members = [
        Member(nowhere, *member, k * step, kind.size, kind.alignment, None)
        for k, member in enumerate([("fract", kind), second])
    ]
    return Struct(f"{name}_result{kind.scalars if kind.scalars > 1 else ''}", tuple(members))
