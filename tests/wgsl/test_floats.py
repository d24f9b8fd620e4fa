"""Floats in the interpreter: each operator beside NumPy's, each function beside float64."""

import itertools
import math

import numpy as np
import pytest

from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import Rejected
from samebits.wgsl.floats.definitions import COMPONENTWISE, WHOLE
from samebits.wgsl.semantics.floats import FUNCTIONS
from tests.wgsl.kernels import kernel, plan_of, words_from
from tests.wgsl.programs import FLOAT_EDGES

F = np.float32
EDGES = np.array([*FLOAT_EDGES, *(x | 1 << 31 for x in FLOAT_EDGES), 0x40490FDB], "u4").view(F)
READ = "fn at(k: u32) -> f32 { return bitcast<f32>(src[k]); }"


def mapped(expression, *columns):
    """A plan in which invocation `g` has element `g` of each column, as `a`, `b` and `c`."""
    names = [
        f"let {x} = at({len(columns)} * g + {k});" for k, x in enumerate("abc"[: len(columns)])
    ]
    source = kernel(f"{' '.join(names)} dst[g] = bitcast<u32>({expression});", READ)
    words = np.stack(columns, 1).astype(F).view("u4").ravel()
    return plan_of(source, words, len(columns[0]), len(columns[0]))


def interpreted(plan):
    return np.array(words_from(InterpreterRunner(floats=True), plan), "u4")


def pairs():
    return np.array(list(itertools.product(EDGES.view("u4"), repeat=2)), "u4").view(F).T


def value(expression, before="", **options):
    """Of a constant expression or any other, as bits. `one` is known only at run time."""
    source = kernel(f"let one = at(0); dst[0] = bitcast<u32>({expression});", READ + before)
    return int(interpreted(plan_of(source, [0x3F800000], **options))[0])


def bits(number):
    return int(F(number).view("u4"))


EXACT = {
    "a + b": np.add,
    "a - b": np.subtract,
    "a * b": np.multiply,
    "a / b": np.divide,
    "a % b": lambda a, b: a - b * np.trunc(a / b),
    "sqrt(a)": lambda a, _: np.sqrt(a),
    "fma(a, b, a)": lambda a, b: a * b + a,
    "floor(a)": lambda a, _: np.floor(a),
    "ceil(a)": lambda a, _: np.ceil(a),
    "trunc(a)": lambda a, _: np.trunc(a),
    "round(a)": lambda a, _: np.rint(a),
    "fract(a)": lambda a, _: a - np.floor(a),
    "modf(a).fract": lambda a, _: a - np.trunc(a),
    "quantizeToF16(a)": lambda a, _: a.astype("f2").astype(F),
    "step(a, b)": lambda a, b: F(a <= b),
    "mix(a, b, 0.25)": lambda a, b: a * F(0.75) + b * F(0.25),
    "dot(vec3(a, b, 1), vec3(b, 3, a))": lambda a, b: a * b + b * 3 + a,
    "(mat2x2(a, 1, b, 2) * vec2(b, a)).x": lambda a, b: a * b + b * a,
    "(vec2(b, a) * mat2x2(a, 1, b, 2)).x": lambda a, b: b * a + a,
    "f32(bitcast<i32>(a) ^ bitcast<i32>(b))": lambda a, b: F(a.view("i4") ^ b.view("i4")),
    "f32(bitcast<u32>(a) + bitcast<u32>(b))": lambda a, b: F(a.view("u4") + b.view("u4")),
    "ldexp(a, i32(bitcast<u32>(b) % 601) - 300)": lambda a, b: np.ldexp(
        a, (b.view("u4") % 601).astype("i4") - 300
    ),
    **{
        f"f32(a {sign} b)": lambda a, b, compare=compare: F(compare(a, b))
        for sign, compare in zip(
            ("<", "<=", ">", ">=", "==", "!="),
            (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
            strict=True,
        )
    },
}


@pytest.mark.parametrize("expression", EXACT)
def test_an_operator_is_ieee_754s_on_every_pair_of_edges(expression):
    a, b = pairs()
    with np.errstate(all="ignore"):
        wanted = EXACT[expression](a, b)
    wanted = np.where(np.isnan(wanted), 0x7FC00000, wanted.view("u4"))
    assert (interpreted(mapped(expression, a, b)) == wanted).all()


def vec(*parts):
    return np.stack(np.broadcast_arrays(*parts), -1)


def norm(v):
    return np.linalg.norm(v, axis=-1)


def refracted(a, b, c):
    d = b * a + c * 0.5
    return c * a - (c * d + np.sqrt(1 - c * c * (1 - d * d))) * b


_SAME_NAME = "sin cos tan sinh cosh tanh exp exp2 log log2 degrees radians sign abs"
NEAR = {
    **{f"{n}(a)": lambda a, *_, n=n: getattr(np, n)(a) for n in _SAME_NAME.split()},
    **{
        f"a{n}(a)": lambda a, *_, n=n: getattr(np, f"arc{n}")(a)
        for n in ("sin", "cos", "tan", "sinh", "tanh")
    },
    "acosh(a + 2)": lambda a, *_: np.arccosh(a + 2),
    "atan2(a, -b)": lambda a, b, _: np.arctan2(a, -b),
    "pow(a, b)": lambda a, b, _: a**b,
    "inverseSqrt(a)": lambda a, *_: a**-0.5,
    "min(a, b) + 2 * max(a, c)": lambda a, b, c: np.minimum(a, b) + 2 * np.maximum(a, c),
    "clamp(a, 0.3, 0.6) + saturate(4 * b - 1)": lambda a, b, _: (
        np.clip(a, 0.3, 0.6) + np.clip(4 * b - 1, 0, 1)
    ),
    "smoothstep(0, 2, a)": lambda a, *_: 0.75 * a**2 - 0.25 * a**3,
    "frexp(a * 9).fract + f32(frexp(vec2(a, b * 9)).exp.y)": lambda a, b, _: (
        np.frexp(a * 9)[0] + np.frexp(b * 9)[1]
    ),
    "length(vec3(a, b, c)) + length(-a)": lambda a, b, c: norm(vec(a, b, c)) + a,
    "distance(vec2(a, b), vec2(c, 1))": lambda a, b, c: norm(vec(a - c, b - 1)),
    "normalize(vec4(a, b, c, 1)).z": lambda a, b, c: c / norm(vec(a, b, c, 1)),
    "dot(cross(vec3(a, b, c), vec3(1, 2, a)), vec3(1, 3, 9))": lambda a, b, c: (
        np.cross(vec(a, b, c), vec(1, 2, a)) @ [1, 3, 9]
    ),
    "reflect(vec2(a, b), vec2(c, 1)).x": lambda a, b, c: a - 2 * (a * c + b) * c,
    "refract(vec2(a, 0.5), vec2(b, c), c).x": refracted,
    "faceForward(vec2(a), vec2(b, 1), vec2(1, -c)).y": lambda a, b, c: np.where(b < c, a, -a),
    "determinant(mat4x4(a, 1, 2, b, 3, c, 1, 0, b, 2, a, 1, 1, 0, 5, c))": lambda a, b, c: (
        np.linalg.det(vec(a, 1, 2, b, 3, c, 1, 0, b, 2, a, 1, 1, 0, 5, c).reshape(-1, 4, 4))
    ),
    "(mat2x3(a, b, c, 1, 2, 3) * transpose(mat2x2(a, 4, c, 5)) * 2 - mat2x3f())[1].z": (
        lambda a, b, c: 2 * (c * 4 + 3 * 5)
    ),
}


@pytest.mark.parametrize("expression", NEAR)
def test_a_function_is_near_its_value_in_float64(expression):
    columns = np.random.default_rng(0).uniform(0.05, 0.95, (3, 50)).astype(F)
    given = interpreted(mapped(expression, *columns)).view(F)
    assert given == pytest.approx(NEAR[expression](*columns.astype(float)), rel=4e-6, abs=4e-6)


NAN = "(one - one) / (one - one)"
WORDS = {
    "pack4x8unorm(vec4(0, 0.5, 1, 2) * one)": 0xFFFF8000,
    "pack4x8snorm(vec4(-2, -0.5, 0.25, 1) * one)": 0x7F20C181,
    "pack2x16unorm(vec2(0.25, -1) * one)": 0x00004000,
    "pack2x16snorm(vec2(-1, 0.5) * one)": 0x40008001,
    "pack2x16float(vec2(1, -2.5) * one)": 0xC1003C00,
    "unpack4x8unorm(0x3300).y": bits(0.2),
    "unpack4x8snorm(0x80000000).w": bits(-1),
    "unpack2x16unorm(0xFFFF0000).y": bits(1),
    "unpack2x16snorm(0x8001).x": bits(-1),
    "unpack2x16float(0x00013C00).y": bits(2**-24),
    "i32(-2.75 * one)": 2**32 - 2,
    "i32(1e20 * one)": 2**31 - 128,
    "i32(-1e20 * one)": 2**31,
    "u32(1e20 * one)": 2**32 - 256,
    "u32(-one)": 0,
    f"i32({NAN})": 0,
    f"max({NAN}, one) + min(one, {NAN})": bits(2),
    f"u32(bool({NAN})) + u32(bool(-(one - one)))": 1,
    "-(one - one)": 0x80000000,
    "f32(one > 0)": bits(1),
    # Constants without a suffix are binary64 until they meet an f32.
    "0.1 + 0.2": bits(0.1 + 0.2),
    "16777217.0 - 16777216.0": bits(1),
    "16777217f - 16777216f": 0,
    "(1e200 * 1e-199) * one": bits(1e200 * 1e-199),
    "1 / 3 * one": 0,
    "1 / 3.0": bits(1 / 3),
    "sqrt(2) * sqrt(2) - 2": bits(math.sqrt(2) * math.sqrt(2) - 2),
    "u32(floor(16777217.5))": 16777217,
    "1.0000000596046448f": 0x3F800001,
    "1.0000000596046448": 0x3F800000,
    "0x1.fp1 + 0x.8 + 0x1p-1f": bits(4.875),
    "0x0.1f": bits(31 / 256),
    "1e-45": 1,
    "-0.0": 0x80000000,
    "sin(1.0) - sin(one)": 0,
    "u32(exp2(24.0) + 1.0)": 16777217,
    "u32(pow(2, 32) - 1.0)": 2**32 - 1,
    "pow(1.496e11, 4.0) / 1e30": bits(1.496e11**4 / 1e30),
    "pow(6.626e-34, 2.0) * 1e60": bits(6.626e-34**2 * 1e60),
    "pow(vec2(-2, 0), vec2(3, 0)).x + pow(0, 0)": bits(-7),
    "log(exp(200.0)) + log2(0x1p-900) + inverseSqrt(1e-100) / 1e50": bits(-699),
    "array(1, 2.5)[u32(one)]": bits(2.5),
    "select(1, 2.5, one > 0)": bits(2.5),
}


@pytest.mark.parametrize("expression", WORDS)
def test_packs_conversions_and_constants(expression):
    assert value(expression) == WORDS[expression]


def test_every_function_has_a_type_rule_a_definition_and_a_test():
    defined = {name for name in COMPONENTWISE | WHOLE if name.isidentifier()} - {"product"}
    assert defined == FUNCTIONS
    tested = " ".join([*EXACT, *NEAR, *WORDS])
    assert [name for name in defined if f"{name}(" not in tested] == []


def test_an_override_is_an_f32():
    before = "override step = 0.1; override twice = 2 * step;"
    assert value("twice", before) == bits(0.2)
    assert value("twice * one", before, constants={"step": 0.3}) == bits(0.6)
    with pytest.raises(Rejected, match="cannot be 1e"):
        value("twice", before, constants={"step": 1e39})


@pytest.mark.parametrize(
    "expression",
    [
        *["1e39 * one", "1e39f", "1e999", "1.0 / 0.0", "sqrt(-1)", "log(0)", "1e38f * 10"],
        *["exp(710)", "pow(-2, 0.5)", "pow(1.1, 1e300)", "inverseSqrt(0)", "log2(-1)"],
        *["one + i", "i * 0.5", "one << 1", "one & one", "~one", "vec2(one) + vec3(one)"],
        *["sin(i)", "cross(vec2(one), vec2(one))", "mat2x3f() * vec3f()", "-mat2x2f()"],
        *["mat2x2f(1, 2, 3)", "mat2x2<u32>()", "determinant(mat2x3f())", "vec2u(1.5, 2)"],
    ],
)
def test_invalid_floats_are_refused(expression):
    with pytest.raises(Rejected, match=": invalid: "):
        interpreted(plan_of(kernel(f"let one = at(0); _ = {expression}; dst[0] = 0;", READ)))


def test_a_constant_that_only_f32_cannot_hold_is_not_blamed_on_wgsl():
    with pytest.raises(Rejected, match="samebits works out `length` in f32"):
        value("length(vec2(1e30, 1e30))")


def test_a_matrix_has_its_columns_at_their_alignment():
    before = """struct S { a: f32, m: mat2x3f, n: array<mat2x2f, 2> }
    @group(0) @binding(0) var<storage> src: S;"""
    body = "var m = src.m; m[i] *= 2; dst[i] = u32(m[1].x + 100 * src.n[1][i].y);"
    plan = plan_of(kernel(body, before, 2), np.arange(20, dtype=F).view("u4"), 2)
    assert interpreted(plan).tolist() == [1708, 1916]
