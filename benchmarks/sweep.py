"""Every elementary function's worst error over 2³² inputs, on an NVIDIA GPU.

    python benchmarks/sweep.py [--devices nvidia cpu] [NAME...]

A function of one argument meets every float32, and one of two meets the pairs of `pair`. Results
never reach the host. Each device works out a checksum of its own. torch compiles the function's
steps for CUDA, as IEEE 754's operations and unfused, beside CUDA's float64 function. That gives the
error, and a checksum that each device's must equal, which makes the error theirs too.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import samebits as sb
from samebits.arrays.array import apply
from samebits.dtypes import FLOAT32, UINT32
from samebits.ops import primitives
from samebits.ops.scalar.declaring import Elementwise, elementwise
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import Function, function_of, leaves
from samebits.scalar.values import Float, Int, position, select

CHUNK, EACH = 1 << 25, 1 << 10

# Each function in float64, where that is not CUDA's of the same name.
EXACT = {
    "nn_exp": "exp(x)",
    "nn_sigmoid": "1 / (1 + exp(-x))",
    "silu": "(x < -999 ? -0.0 : x / (1 + exp(-x)))",
    "gelu none": "(x < -999 ? -0.0 : x * normcdf(x))",
    "gelu tanh": "(x < -999 ? -0.0 : x / (1 + exp(-1.5957691216057308 * (x + 0.044715*x*x*x))))",
    "softplus": "(x > 40 ? x : log1p(exp(x)))",
    "logaddexp": "(x == y ? x + log(2.0) : (x > y ? x : y) + log1p(exp(-fabs(x - y))))",
    "divide": "x / y",
}

STEPS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "and": "{0} & {1}",
    "both": "{0} & {1}",
    "or": "{0} | {1}",
    "either": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "!{0}",
    "shift_left": "{0} << ({1} & 31)",
    "shift_right": "{0} >> ({1} & 31)",
    "shift_right_signed": "(int){0} >> ({1} & 31)",
    "equal": "{0} == {1}",
    "less": "{0} < {1}",
    "less_signed": "(int){0} < (int){1}",
    "select": "{0} ? {1} : {2}",
    "f_add": "B(__fadd_rn(F({0}), F({1})))",
    "f_subtract": "B(__fsub_rn(F({0}), F({1})))",
    "f_multiply": "B(__fmul_rn(F({0}), F({1})))",
    "f_divide": "B(__fdiv_rn(F({0}), F({1})))",
    "f_sqrt": "B(__fsqrt_rn(F({0})))",
    "f_negate": "B(-F({0}))",
    "f_equal": "F({0}) == F({1})",
    "f_less": "F({0}) < F({1})",
    "f_from_int": "B((float)(int){0})",
}

# An infinity counts as 2^128. A NaN, or an exact zero or infinity, must be just that.
KERNEL = """
template <typename T> void {name}(T start, T& worst, T& at, T& wrong, T& checksum) {{
  auto F = [](unsigned b) {{ return __uint_as_float(b); }};
  auto B = [](float f) {{ return f != f ? 0x7FC00000u : __float_as_uint(f); }};
  auto held = [](double v) {{ return fmin(fmax(v, -ldexp(1.0, 128)), ldexp(1.0, 128)); }};
  unsigned sum = 0;
  worst = 0; at = start; wrong = 0;
  for (unsigned n = 0; n < {each}; n++) {{
    unsigned index = (unsigned)start + n;
    {steps}
    double x = F(r2), y = F(r3), got = F(r0), exact = {exact};
    sum += r1;
    if (exact != exact || got != got) {{ wrong += (exact != exact) != (got != got); continue; }}
    wrong += (r0 >> 31) != (__double2hiint(exact) < 0) && (got == 0 || exact == 0) && {signs};
    wrong += (exact == 0 || fabs(exact) > 1e39) && got != (double)(float)exact && {signs};
    int exponent;
    frexp(fmin(fmax({scale}, 1.2e-38), 3e38), &exponent);
    double error = ldexp(fabs(held(got) - held(exact)), 24 - exponent);
    if (error > worst) {{ worst = error; at = index; }}
  }}
  checksum = sum;
}}"""


def mixed(n: Int) -> Int:
    """A bijection of the words, in which each bit moves many."""
    n = (n ^ n >> 16) * 0x9E3779B1
    n = (n ^ n >> 15) * 0x85EBCA77
    return n ^ n >> 16


def pair(index: Int) -> list[Float]:
    """Eight families of 2^29 pairs. Signs and significands are seeded."""
    family, a, b = index >> 29, mixed(index), mixed(~index * 3)

    def near(bits: Int, field: Int | int, spread: int) -> Int:
        return bits & 0x807FFFFF | ((bits >> 23 & spread - 1) + field - spread // 2 & 0xFF) << 23

    close = 0x3F800000 + ((a << 8).signed >> (a >> 28) + 8).unsigned
    families = [
        (a, b),
        (a, near(b, a >> 23, 4)),  # Of about one size,
        (a, near(b, a >> 23, 64)),  # and further apart.
        (near(a, 127, 8), near(b, 127, 16)),  # Ordinary.
        (a & 0x7FFFFFFF, near(b, 126, 4)),  # Any base, with a power that may be finite.
        (close, near(b, (a >> 28) + 134, 4)),  # A base near 1, and a large power.
        (near(a, 127, 4), (b.signed >> 23).to_float().bits),  # Whole powers.
        (a & 0xFFC00000, b & 0xFFE00000),  # Zeros, infinities, NaNs and short significands.
    ]
    x, y = families[0]
    for at, (first, second) in enumerate(families[1:], 1):
        x, y = select(family == at, first, x), select(family == at, second, y)
    return [x.as_float, y.as_float]


def operands(index: Int, arity: int) -> list[Float]:
    return pair(index) if arity == 2 else [index.as_float]


def hashed(y: Float, index: Int) -> Int:
    return mixed(y.bits + index * 0x2545F491)


@elementwise(UINT32, options=[{"arity": n, "at": at} for n in (1, 2) for at in range(n)])
def operand(start: Int, *, arity: int, at: int) -> Float:
    return operands(start + position(), arity)[at]


@elementwise((FLOAT32, UINT32, UINT32))
def tally(y: Float, start: Int, total: Int) -> Int:
    return total + hashed(y, start + position())


def checksum(primitive: Elementwise, options: dict[str, Any], device: sb.Device) -> int:
    """Of the results of the very kernel that the public function runs."""
    arity, total = len(primitive.types[0]), sb.zeros(CHUNK, dtype=UINT32, device=device)
    for first in range(0, 2**32, CHUNK):
        start = sb.full(CHUNK, np.uint32(first), device=device)
        given = [apply(operand, [start], arity=arity, at=at) for at in range(arity)]
        total = apply(tally, [apply(primitive, given, **options), start, total])
    while len(total) > 1 << 16:
        total = total[: len(total) // 2] + total[len(total) // 2 :]
    return int(np.asarray(total).sum(dtype=np.uint32))


def in_c(function: Function) -> Iterator[str]:
    for at, step in enumerate(function.steps):
        value = "index" if step.op == "input" else f"{step.number}u"
        if step.args:
            value = STEPS[step.op].format(*[f"v{arg}" for arg in step.args])
        yield f"unsigned v{at} = {value};"
    for at, place in enumerate(function.results):
        yield f"unsigned r{at} = v{place};"


def source(name: str, primitive: Elementwise, options: dict[str, Any]) -> str:
    (index,), arity = leaves("input", [UINT32]), len(primitive.types[0])
    assert isinstance(index, Int)
    given = operands(index, arity)
    y = primitive(*given, **options)
    function = function_of(name, [UINT32], [y, hashed(y, index), given[0], given[-1]])
    cancels = name == "logaddexp"
    return KERNEL.format(
        name=f"sweep_{name.replace(' ', '_')}",
        each=EACH,
        steps="\n".join(in_c(function)),
        exact=EXACT.get(name, f"{name}({', '.join('xy'[:arity])})"),
        scale="fmax(fabs(exact), fabs(fmax(x, y)))" if cancels else "fabs(exact)",
        signs="false" if cancels else "true",
    )


def swept(name: str, primitive: Elementwise, options: dict[str, Any], devices: list[str]) -> bool:
    import torch
    from torch.cuda.jiterator import _create_multi_output_jit_fn

    run = _create_multi_output_jit_fn(source(name, primitive, options), 4)
    worst, at, wrong, sums = run(torch.arange(0, 2**32, EACH, dtype=torch.float64, device="cuda"))
    error, faults, wanted = float(worst.max()), int(wrong.sum()), int(sums.long().sum()) % 2**32
    (index,) = leaves("input", [UINT32])
    assert isinstance(index, Int)
    where = function_of("where", [UINT32], operands(index, len(primitive.types[0])))
    given = evaluate(where, (1,), [np.array([int(at[worst.argmax()])], UINT32)])
    agree = {d: checksum(primitive, options, sb.device(d)) == wanted for d in devices}
    print(
        f"{name:11} {error:.3f} ulp at {', '.join(str(x[0]) for x in given):28}",
        f"{faults} wrong special values;",
        *[f"{device} {'agrees' if same else 'DIFFERS'};" for device, same in agree.items()],
        flush=True,
    )
    bound = primitive.accuracy.ulps if primitive.accuracy else 2 if name == "logaddexp" else 0.5
    return error <= bound and not faults and all(agree.values())


def main() -> int:
    accurate = [
        name
        for name, p in primitives().items()
        if isinstance(p, Elementwise) and p.accuracy and p.accuracy.least == -np.inf
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*accurate, "logaddexp", "sqrt", "divide"])
    parser.add_argument("--devices", nargs="*", default=["nvidia"])
    arguments, passed = parser.parse_args(), []
    # A device that fails its self-test would go on in `soft`.
    warnings.simplefilter("error", RuntimeWarning)
    for name in arguments.names:
        primitive = primitives()[name]
        assert isinstance(primitive, Elementwise)
        for options in primitive.options:
            label = " ".join([name, *options.values()])
            passed.append(swept(label, primitive, dict(options), arguments.devices))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
