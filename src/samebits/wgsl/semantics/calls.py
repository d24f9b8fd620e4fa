"""The type rules of value constructors and built-in functions."""

from collections.abc import Sequence

from samebits.wgsl import ir
from samebits.wgsl.findings import Place, invalid, rejection
from samebits.wgsl.floats.abstract import bits_of
from samebits.wgsl.operations import RULES
from samebits.wgsl.semantics.constants import (
    check_size,
    concrete,
    convert,
    fold,
    mismatch,
    shaped,
    unify,
    zero,
)
from samebits.wgsl.semantics.floats import FUNCTIONS, float_operation, has_floats, operate_on_floats
from samebits.wgsl.semantics.operators import operate
from samebits.wgsl.types import (
    ABSTRACT,
    ABSTRACT_FLOAT,
    ABSTRACTS,
    BOOL,
    F32,
    FLOATS,
    I32,
    NOTHING,
    U32,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
)

Arguments = Sequence[ir.Expression]

_BARRIERS = {"workgroupBarrier": "workgroup", "storageBarrier": "storage", "textureBarrier": ""}

# How many arguments share the result's type, and how many u32 arguments follow them.
_GENERIC = {
    **dict.fromkeys(("abs", "sign", "reverseBits", "firstLeadingBit", "firstTrailingBit"), (1, 0)),
    **dict.fromkeys(("countOneBits", "countLeadingZeros", "countTrailingZeros"), (1, 0)),
    **{"min": (2, 0), "max": (2, 0), "clamp": (3, 0), "extractBits": (1, 2), "insertBits": (2, 2)},
}

_VEC4U, _VEC4I = Vector(U32, 4), Vector(I32, 4)
_SIGNATURES: dict[str, tuple[list[Type], Type]] = {
    "dot4U8Packed": ([U32, U32], U32),
    "dot4I8Packed": ([U32, U32], I32),
    "pack4xU8": ([_VEC4U], U32),
    "pack4xI8": ([_VEC4I], U32),
    "pack4xU8Clamp": ([_VEC4U], U32),
    "pack4xI8Clamp": ([_VEC4I], U32),
    "unpack4xU8": ([U32], _VEC4U),
    "unpack4xI8": ([U32], _VEC4I),
}

_UPDATES = ("Add", "Sub", "Max", "Min", "And", "Or", "Xor", "Exchange")
_ATOMICS = {f"atomic{name}" for name in ("Load", "Store", *_UPDATES, "CompareExchangeWeak")}

# Those that a kernel of integers can call, and those that compute with floats whatever they get.
INTEGER_BUILTINS = {*filter(str.isidentifier, RULES), *_BARRIERS, *_ATOMICS}
INTEGER_BUILTINS |= {"arrayLength", "workgroupUniformLoad"}
FLOAT_BUILTINS = FUNCTIONS - INTEGER_BUILTINS
BUILTINS = INTEGER_BUILTINS | FLOAT_BUILTINS


def pass_arguments(
    at: Place, name: str, given: Arguments, wanted: Sequence[Type]
) -> tuple[ir.Expression, ...]:
    if len(given) != len(wanted):
        message = f"`{name}` takes {len(wanted)} arguments, and is given {len(given)}. Match them."
        raise invalid(at, message)
    return tuple(
        convert(argument, kind, f"argument {number} of `{name}`")
        for number, (argument, kind) in enumerate(zip(given, wanted, strict=True), 1)
    )


def dereference(at: Place, pointer: ir.Expression) -> ir.View:
    if isinstance(pointer, ir.Address):
        return pointer.view
    if not isinstance(kind := pointer.type, Pointer):
        raise invalid(at, f"this needs a pointer, and is given {kind}. Is `&` missing?")
    return ir.Dereference(at, kind.store, kind.space, kind.writable, pointer)


def call_builtin(at: Place, name: str, arguments: Arguments) -> ir.Expression:
    if name in FLOAT_BUILTINS or (name in FUNCTIONS and has_floats(arguments)):
        return operate_on_floats(at, name, arguments)
    if name in _ATOMICS:
        return _atomic(at, name, arguments)
    if name in _SIGNATURES:
        wanted, result = _SIGNATURES[name]
        return operate(at, name, pass_arguments(at, name, arguments, wanted), result=result)
    if name in _GENERIC and len(arguments) == sum(_GENERIC[name]):
        alike = _GENERIC[name][0]
        counts = [convert(each, U32, "an offset or a count") for each in arguments[alike:]]
        return operate(at, name, arguments[:alike], counts)
    match name, [argument.type for argument in arguments]:
        case _, [] if name in _BARRIERS:
            return ir.Barrier(at, NOTHING, name, _BARRIERS[name])
        case "workgroupUniformLoad", [Pointer("workgroup", Atomic(element))]:
            return ir.Barrier(at, element, name, "workgroup", dereference(at, arguments[0]))
        case "workgroupUniformLoad", [Pointer("workgroup", store)] if is_value(store):
            return ir.Barrier(at, store, name, "workgroup", dereference(at, arguments[0]))
        case "arrayLength", [Pointer(_, Array(_, None))]:
            return ir.ArrayLength(at, U32, dereference(at, arguments[0]))
        case "select", [kind, _, condition] if condition in (BOOL, kind.holding(BOOL)):
            return operate(at, name, arguments[:2], arguments[2:])
        case (("all" | "any"), [Scalar("bool")]):
            return arguments[0]
        case (("all" | "any"), [Vector()]):
            return operate(at, name, arguments, result=BOOL)
        case "dot", [Vector(first), Vector(second)]:
            return operate(at, name, arguments, result=second if first == ABSTRACT else first)
    raise mismatch(at, name, arguments)


def is_value(kind: Type) -> bool:
    """Whether an expression can have this type, other than as a pointer."""
    return kind.fixed and not kind.atomic


def _atomic(at: Place, name: str, arguments: Arguments) -> ir.Expression:
    if name == "atomicCompareExchangeWeak":
        message = f"`{name}` may fail when it should succeed, and which invocation wins can show."
        raise rejection(at, "atomic", f"{message} Use `atomicAdd`, `atomicMin` or their kin.")
    match [argument.type for argument in arguments]:
        case [Pointer(_, Atomic(element)), *rest] if len(rest) == (name != "atomicLoad"):
            operand = convert(arguments[1], element, f"argument 2 of `{name}`") if rest else None
            result = NOTHING if name == "atomicStore" else element
            return ir.AtomicCall(at, result, name, dereference(at, arguments[0]), operand)
    raise mismatch(at, name, arguments)


def bitcast(at: Place, kind: Type, arguments: Arguments) -> ir.Expression:
    if len(arguments) == 1 and kind.scalar in (I32, U32, F32) and isinstance(kind, Scalar | Vector):
        (argument,) = arguments
        if argument.type.scalar != BOOL and argument.type.holding(kind.scalar) == kind:
            if (argument.type.scalar, kind.scalar) == (ABSTRACT, U32):
                return convert(argument, kind, "this")
            return operate(at, "to word", [concrete(argument)], result=kind)
    raise mismatch(at, f"bitcast<{kind}>", arguments)


def construct(at: Place, kind: Type, arguments: Arguments) -> ir.Expression:
    if not is_value(kind):
        message = f"a value of {kind} cannot be constructed."
        raise invalid(at, f"{message} Use a type of fixed size, with no atomic in it.")
    if not arguments:
        return zero(at, kind)
    if isinstance(kind, Array | Struct):
        wanted = [part for _, part in check_size(at, kind).parts()]
        parts = pass_arguments(at, str(kind), arguments, wanted)
        return fold(ir.Construct(at, kind, parts), parts)
    assert kind.scalar
    if isinstance(kind, Matrix):
        if len(arguments) == 1:
            return convert(arguments[0], kind, "this")
        columns = len(arguments) == kind.count
        wanted = [kind.element] * kind.count if columns else [kind.scalar] * kind.scalars
        parts = pass_arguments(at, str(kind), arguments, wanted)
        return fold(ir.Construct(at, kind, parts), parts)
    if all(isinstance(argument.type, Scalar | Vector) for argument in arguments):
        counts = [argument.type.scalars for argument in arguments]
        if counts == [kind.scalars]:
            return _cast(at, kind, arguments[0])
        if counts == [1] or sum(counts) == kind.scalars:
            wanted = [argument.type.holding(kind.scalar) for argument in arguments]
            parts = pass_arguments(at, str(kind), arguments, wanted)
            if counts == [1]:
                return fold(ir.Pick(at, kind, parts[0], (0,) * kind.scalars), parts)
            return fold(ir.Construct(at, kind, parts), parts)
    raise mismatch(at, str(kind), arguments)


def construct_inferred(at: Place, name: str, arguments: Arguments) -> ir.Expression:
    """`vec3(…)`, `mat2x2(…)` or `array(…)`, whose type follows from the arguments."""
    arguments = unify(arguments, f"each argument of `{name}`")
    first = arguments[0].type if arguments else ABSTRACT
    if name == "array" and arguments and first.fixed:
        return construct(at, Array(first, len(arguments)), arguments)
    if name.startswith("mat") and arguments and first.scalar in (F32, *ABSTRACTS):
        column = Vector(F32 if first.scalar == F32 else ABSTRACT_FLOAT, int(name[-1]))
        return construct(at, Matrix(column, int(name[3])), arguments)
    if name.startswith("vec") and first.scalar:
        return construct(at, Vector(first.scalar, int(name[-1])), arguments)
    raise mismatch(at, name, arguments)


def _cast(at: Place, kind: Type, argument: ir.Expression) -> ir.Expression:
    given, wanted = argument.type.scalar, kind.scalar
    if given in FLOATS and wanted not in FLOATS:
        return float_operation(at, f"to {wanted}", [argument], kind)
    if wanted == BOOL:
        return operate(at, "to bool", [argument], result=kind)
    if given in (F32, *ABSTRACTS):
        return convert(argument, kind, "this")
    if (given, wanted) == (BOOL, F32):
        one = ir.Constant(at, kind, shaped(kind, [bits_of(1)] * kind.scalars))
        return operate(at, "select", [zero(at, kind), one], [argument])
    if wanted == F32:
        return float_operation(at, "to f32", [argument], kind)
    return operate(at, "to word", [argument], result=kind)
