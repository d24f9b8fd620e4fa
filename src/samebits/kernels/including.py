"""Scalar functions inside written kernels, so that a definition such as `exp` is written once.

    kernel_with("auto", "nn/softmax.wgsl", functions=(Included("weight", exp_below),), EACH=4)

gives that file `weight(u32) -> u32`, and `weight4(vec4u) -> vec4u`. Floats travel as their bits,
and a function with two to four results gives a vector of them.

On hardware floats the steps are written out. In `soft` each float step would then be a copy of a
long routine, so there the function is a loop with one copy of each, and a pass for each such step.
"""

from collections.abc import Callable, Iterator
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

from samebits.dtypes import FLOAT32
from samebits.kernels.assembly import assemble_builtin
from samebits.kernels.kernel import Arithmetic, Kernel, described
from samebits.scalar.function import Function, function_of, leaves
from samebits.scalar.simplifying import for_adapters
from samebits.scalar.terms import OPERATIONS, Step

_EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "quotient": "{0} / max({1}, 1u)",
    **dict.fromkeys(("and", "both"), "{0} & {1}"),
    **dict.fromkeys(("or", "either"), "{0} | {1}"),
    "xor": "{0} ^ {1}",
    "shift_left": "{0} << ({1} & 31u)",
    "shift_right": "{0} >> ({1} & 31u)",
    "shift_right_signed": "bitcast<u32>(bitcast<i32>({0}) >> ({1} & 31u))",
    "leading_zeros": "countLeadingZeros({0})",
    "equal": "{0} == {1}",
    "less": "{0} < {1}",
    "less_signed": "(bitcast<i32>({0})) < (bitcast<i32>({1}))",
    "not": "!{0}",
    "select": "select({2}, {1}, {0})",
    "f_add": "f_add({0}, {1})",
    "f_subtract": "f_add({0}, {1} ^ F_SIGN)",
    "f_multiply": "f_mul({0}, {1})",
    "f_divide": "soft_div({0}, {1})",
    "f_sqrt": "soft_sqrt({0})",
    "f_floor": "tame_floor({0})",
    "f_to_int": "bitcast<u32>(tame_to_i32({0}))",
    "f_from_int": "({0} & F_SIGN) | tame_from_u32(min({0}, 0u - {0}))",
}
_ON_HARDWARE = _EXPRESSIONS | {
    "f_from_int": "bitcast<u32>(f32(bitcast<i32>({0})))",
    "f_divide": "f_div4(vec4u({0}), vec4u({1})).x",
    "f_sqrt": "f_sqrt4(vec4u({0})).x",
}
_UNGUARDED = _ON_HARDWARE | {
    "f_add": "tame_add({0}, {1})",
    "f_subtract": "tame_add({0}, bitcast<u32>(-bitcast<f32>({1})))",
    "f_multiply": "tame_mul({0}, {1})",
}

# The steps that a loop has one copy of. A subtraction is an addition there.
_LONG = ("f_add", "f_subtract", "f_multiply", "f_divide", "f_sqrt")


class Included(NamedTuple):
    """A scalar function of floats, under its name in WGSL.

    One that is `looped` is a loop in every arithmetic. That suits a function which is seldom
    called, or whose steps are guarded: each guarded step that is written out holds a routine.
    """

    name: str
    definition: Callable[..., Any]
    looped: bool = False

    @property
    def function(self) -> Function:
        return _function(self.definition)

    @property
    def passes(self) -> int:
        """The most loop passes that one call makes, for a kernel's `LOOP_BUDGET`."""
        inner = {"f_divide": 4, "f_sqrt": 6}
        return 1 + sum(1 + inner.get(s.op, 0) for s in self.function.steps if s.op in _LONG)


@cache
def kernel_with(
    arithmetic: Arithmetic, *files: str, functions: tuple[Included, ...], **constants: int
) -> Kernel:
    """As `float_kernel`, with these functions. The files' names must tell which those are."""
    constants = {"FAST": arithmetic != "soft", **constants}
    parts = [*(Path(file).stem for file in reversed(files)), arithmetic]
    name = ",".join(parts + [f"{key}={int(value)}" for key, value in constants.items()])
    lines = [line for each in functions for line in written(each, arithmetic)]
    if any("f_div4(" in line or "f_sqrt4(" in line for line in lines):
        files = ("elementwise/vectors.wgsl", *files)
    files = (f"arithmetic/{arithmetic}.wgsl", "arithmetic/binary32.wgsl", *files)
    return described(assemble_builtin(files, constants, (name, lines)), constants)


def written(included: Included, arithmetic: Arithmetic) -> Iterator[str]:
    """Its WGSL, which needs the arithmetic's file, binary32.wgsl and perhaps vectors.wgsl."""
    name, function = included.name, included.function
    looped = included.looped or arithmetic == "soft"
    args = [f"a{at}" for at in range(len(function.inputs))]
    returns = "u32" if len(function.results) == 1 else f"vec{len(function.results)}u"
    yield f"fn {name}({', '.join(f'{arg}: u32' for arg in args)}) -> {returns} {{"
    yield from (f"  {line}" for line in (_loop if looped else _straight)(function))
    yield f"  return {returns}({', '.join(f'v{at}' for at in function.results)});"
    yield "}"
    if returns != "u32":
        return

    def call(lane: str) -> str:
        return f"{name}({', '.join(arg + lane for arg in args)})"

    yield f"fn {name}4({', '.join(f'{arg}: vec4u' for arg in args)}) -> vec4u {{"
    if looped:
        yield "  var each = vec4u();"
        yield "  for (var lane = 0u; lane < 4u; lane++) {"
        yield f"    each = vec4u(each.yzw, {call('[lane]')});"
        yield "  }"
        yield "  return each;"
    else:
        yield f"  return vec4u({', '.join(call(f'.{lane}') for lane in 'xyzw')});"
    yield "}"


@cache
def _function(definition: Callable[..., Any]) -> Function:
    parameters = signature(getattr(definition, "scalar", definition)).parameters.values()
    inputs = [FLOAT32 for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
    results = definition(*leaves("input", inputs))
    results = results if isinstance(results, tuple) else [results]
    return for_adapters(function_of("included", inputs, results))


def _value(step: Step, forms: dict[str, str]) -> str:
    if step.args:
        return forms[step.op].format(*[f"v{arg}" for arg in step.args])
    return {"input": f"a{step.number}", "constant": f"{step.number:#x}u"}[step.op]


def _straight(function: Function) -> Iterator[str]:
    for at, step in enumerate(function.steps):
        yield f"let v{at} = {_value(step, _UNGUARDED if step.unguarded else _ON_HARDWARE)};"


def _loop(function: Function) -> Iterator[str]:
    """A pass takes the last long step's result, does the short steps, and sets up the next."""
    routines: dict[str, int] = {}
    cases: list[list[str]] = [[]]
    for at, step in enumerate(function.steps):
        if not step.args:
            yield f"let v{at} = {_value(step, _EXPRESSIONS)};"
            continue
        yield f"var v{at} = {'false' if OPERATIONS[step.op].endswith('b') else '0u'};"
        if step.op not in _LONG:
            cases[-1].append(f"v{at} = {_value(step, _EXPRESSIONS)};")
            continue
        op, sign = ("f_add", " ^ F_SIGN") if step.op == "f_subtract" else (step.op, "")
        routine = routines.setdefault(op, len(routines) + 1)
        cases[-1].append(f"job = vec3u(v{step.args[0]}, v{step.args[-1]}{sign}, {routine}u);")
        cases.append([f"v{at} = done;"])
    yield "var done = 0u;"
    yield f"for (var turn = 0u; turn < {len(cases)}u; turn++) {{"
    yield "  var job = vec3u();"
    yield "  switch turn {"
    for turn, lines in enumerate(cases):
        yield f"    {f'case {turn}u' if turn else 'default'}: {{ {' '.join(lines)} }}"
    yield "  }"
    for op, routine in routines.items():
        yield f"  if job.z == {routine}u {{ done = {_EXPRESSIONS[op].format('job.x', 'job.y')}; }}"
    yield "}"
