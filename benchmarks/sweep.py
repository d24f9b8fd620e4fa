"""Every elementary function's worst error over 2³² inputs, on an NVIDIA GPU.

    python benchmarks/sweep.py [--devices nvidia cpu] [NAME...]

It prints the rows of the table in docs/accuracy.md, and exits 1 if a function is past its bound.

A function of one argument meets every float32, and one of two meets the pairs of `pair`. Results
never reach the host. Each device works out a checksum of its own. torch compiles the function's
steps for CUDA, as IEEE 754's operations and unfused, beside CUDA's float64 function. That gives the
error, and a checksum that each device's must equal, which makes the error theirs too.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

import samebits as sb
from samebits.arrays.array import Array, apply
from samebits.dtypes import FLOAT32, UINT32
from samebits.graph.layout import dense
from samebits.graph.nodes import CONSTANT
from samebits.ops import primitives
from samebits.ops.scalar.declaring import Elementwise, elementwise
from samebits.runtime.tracing import TracingDevice
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import Function, function_of, leaves
from samebits.scalar.values import Float, Int, position, select, word

CHUNK, EACH = 1 << 25, 1 << 10

_SOFTPLUS = "(x > 40 ? x : log1p(exp(x)))"
_HARDSIGMOID = "(x != x ? x : fmin(fmax(x + 3, 0.0), 6.0) / 6)"

# Each function in float64, where that is not CUDA's of the same name.
EXACT = {
    "sigmoid": "1 / (1 + exp(-x))",
    "silu": "(x < -999 ? -0.0 : x / (1 + exp(-x)))",
    "gelu none": "(x < -999 ? -0.0 : x * normcdf(x))",
    "gelu tanh": "(x < -999 ? -0.0 : x / (1 + exp(-1.5957691216057308 * (x + 0.044715*x*x*x))))",
    "softplus": _SOFTPLUS,
    "logaddexp": "(x == y ? x + log(2.0) : (x > y ? x : y) + log1p(exp(-fabs(x - y))))",
    "divide": "x / y",
    "elu": "(x > 0 ? x : expm1(x))",
    "selu": "1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * expm1(x))",
    "log_sigmoid": "(x < -40 ? x : -log1p(exp(-x)))",
    "hardsigmoid": _HARDSIGMOID,
    "hardswish": f"(x < -3 ? -0.0 : x * {_HARDSIGMOID})",
    "mish": f"x * tanh({_SOFTPLUS})",
    "softsign": "(fabs(x) > 1e39 ? copysign(1.0, x) : x / (1 + fabs(x)))",
}


class Subject(NamedTuple):
    """`sb.NAME` is within `bound` ulps, for inputs from `least` up."""

    name: str
    bound: float
    least: float = -np.inf
    arity: int = 1
    options: tuple[tuple[str, Any], ...] = ()

    @property
    def function(self) -> Callable[..., Array]:
        return partial(attrgetter(self.name)(sb), **dict(self.options))


def subjects() -> Iterator[Subject]:
    for p in primitives().values():
        if isinstance(p, Elementwise) and p.accuracy and p.public:
            for options in p.options:
                facts = p.accuracy.ulps, p.accuracy.least, len(p.types[0])
                yield Subject(p.public, *facts, tuple(options.items()))
    yield from (
        Subject("sqrt", 0.5),
        Subject("divide", 0.5, arity=2),
        Subject("logaddexp", 2.5, arity=2),
        Subject("nn.elu", 1.1),
        Subject("nn.selu", 3),
        Subject("nn.log_sigmoid", 1.2),
        Subject("nn.hardsigmoid", 1.5),
        Subject("nn.hardswish", 3),
        Subject("nn.mish", 5, least=-87),
        Subject("nn.softsign", 1.5),
    )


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
    "f_floor": "B(floorf(F({0})))",
    "f_to_int": "(int)F({0})",
    "f_negate": "B(-F({0}))",
    "f_equal": "F({0}) == F({1})",
    "f_less": "F({0}) < F({1})",
    "f_from_int": "B((float)(int){0})",
}

# An infinity counts as 2^128. A NaN, or an exact zero or infinity, must be just that.
KERNEL = """
template <typename T> void sweep_{name}(T start, T& worst, T& at, T& wrong, T& checksum) {{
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
    if (x < {least}) continue;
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


def checksum(subject: Subject, device: sb.Device) -> int:
    """Of the results of the very kernels that the public function runs."""
    arity, total = subject.arity, sb.zeros(CHUNK, dtype=UINT32, device=device)
    for first in range(0, 2**32, CHUNK):
        start = sb.full(CHUNK, np.uint32(first), device=device)
        given = [apply(operand, [start], arity=arity, at=at) for at in range(arity)]
        total = apply(tally, [subject.function(*given), start, total])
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


def steps_of(subject: Subject, given: list[Float]) -> Any:
    """The function's array code, applied to scalar values."""
    with TracingDevice().open() as trace:
        inputs = [trace.tracer.view(dense((2,)), FLOAT32) for _ in given]
        result = subject.function(*[Array(trace, x.node, x.layout, FLOAT32) for x in inputs])
    values: list[Any] = list(given)
    for node in trace.tracer.graph([trace.ref(result)]).nodes[len(given) :]:
        options = dict(node.options)
        if node.primitive is CONSTANT:
            values.append(word(int.from_bytes(options["data"], "little")).as_float)
        else:
            assert node.primitive.scalar
            values.append(
                node.primitive.scalar(*[values[x.node] for x in node.operands], **options)
            )
    return values[-1]


def source(subject: Subject, index: Int) -> str:
    given = operands(index, subject.arity)
    y = steps_of(subject, given)
    name = " ".join([subject.name.removeprefix("nn."), *dict(subject.options).values()])
    function = function_of(name, [UINT32], [y, hashed(y, index), given[0], given[-1]])
    cancels = name == "logaddexp"
    return KERNEL.format(
        name=f"{subject.name} {name}".replace(" ", "_").replace(".", "_"),
        each=EACH,
        steps="\n".join(in_c(function)),
        least="-ldexp(1.0, 9999)" if subject.least == -np.inf else subject.least,
        exact=EXACT.get(name, f"{name}({', '.join('xy'[: subject.arity])})"),
        scale="fmax(fabs(exact), fabs(fmax(x, y)))" if cancels else "fabs(exact)",
        signs="false" if cancels else "true",
    )


def swept(subject: Subject, devices: list[str]) -> bool:
    import torch
    from torch.cuda.jiterator import _create_multi_output_jit_fn

    (index,) = leaves("input", [UINT32])
    assert isinstance(index, Int)
    run = _create_multi_output_jit_fn(source(subject, index), 4)
    worst, at, wrong, sums = run(torch.arange(0, 2**32, EACH, dtype=torch.float64, device="cuda"))
    error, wanted = float(worst.max()), int(sums.long().sum()) % 2**32
    where = function_of("where", [UINT32], operands(index, subject.arity))
    given = evaluate(where, (1,), [np.array([int(at[worst.argmax()])], UINT32)])
    faults = [f"{d} has other bits" for d in devices if checksum(subject, sb.device(d)) != wanted]
    faults += [f"{int(wrong.sum())} wrong special values"] * bool(wrong.any())
    faults += ["past its bound"] * (error > subject.bound)
    label = f"`{subject.name}`" + "".join(f', `{k}="{v}"`' for k, v in subject.options)
    label += f", from {subject.least:g} up" * (subject.least > -np.inf)
    shown = np.ceil(error * 100) / 100
    cells = [label, f"{subject.bound:g}", f"{shown:.2f}", ", ".join(str(x[0]) for x in given)]
    print("|", " | ".join(cells + faults), "|", flush=True)
    return not faults


def main() -> int:
    known = list(subjects())
    names = list(dict.fromkeys(subject.name for subject in known))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names)
    parser.add_argument("--devices", nargs="*", default=["nvidia"])
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no function is named {', '.join(sorted(unknown))}")
    # A device that fails its self-test would go on in `soft`.
    warnings.simplefilter("error", RuntimeWarning)
    passed = [swept(s, arguments.devices) for s in known if s.name in arguments.names]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
