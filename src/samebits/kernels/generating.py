"""A scalar function as a WGSL kernel on hardware floats. An invocation takes four elements."""

from collections.abc import Iterator
from functools import lru_cache

from samebits.dtypes import words_of
from samebits.kernels.assembly import assemble_builtin
from samebits.kernels.kernel import Arithmetic, Kernel, described
from samebits.scalar.function import Function
from samebits.scalar.simplifying import for_adapters

AXES = 6
THREADS = 256
LANES = "xyzw"

# Where an invocation's four elements are neighbours in one row, it works out only the first one's
# places, and moves whole vectors. This has each input's stride along that row: 0 or 1.
Quads = tuple[int, ...] | None

_AMOUNT = "({1} & vec4u(31u))"

# Every value is four words, or four truth values.
_EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "quotient": "{0} / max({1}, vec4u(1u))",
    **dict.fromkeys(("and", "both"), "{0} & {1}"),
    **dict.fromkeys(("or", "either"), "{0} | {1}"),
    "xor": "{0} ^ {1}",
    "shift_left": "{0} << " + _AMOUNT,
    "shift_right": "{0} >> " + _AMOUNT,
    "shift_right_signed": "bitcast<vec4u>(bitcast<vec4i>({0}) >> " + _AMOUNT + ")",
    "leading_zeros": "countLeadingZeros({0})",
    "equal": "{0} == {1}",
    "less": "{0} < {1}",
    "less_signed": "(bitcast<vec4i>({0})) < (bitcast<vec4i>({1}))",
    "not": "!{0}",
    "select": "select({2}, {1}, {0})",
    "f_add": "f_add4({0}, {1})",
    "f_subtract": "f_add4({0}, {1} ^ vec4u(F_SIGN))",
    "f_multiply": "f_mul4({0}, {1})",
    "f_divide": "f_div4({0}, {1})",
    "f_sqrt": "f_sqrt4({0})",
    "f_floor": "bare_floor4({0})",
    "f_to_int": "bare_to_int4({0})",
    "f_from_int": "bare_from_int4({0})",
}
_UNGUARDED = _EXPRESSIONS | {
    "f_add": "tame_add4({0}, {1})",
    "f_subtract": "bare_subtract4({0}, {1})",
    "f_multiply": "tame_mul4({0}, {1})",
}


@lru_cache(1024)
def generated(function: Function, arithmetic: Arithmetic, quads: Quads = None) -> Kernel:
    """Its arrays' places are in the order: inputs, outputs, the position."""
    name = f"{function.name}-{function.id[:8]}"
    if quads is not None:
        name += ",quads" + "".join(map(str, quads))
    function = for_adapters(function)
    files = ["elementwise/places.wgsl"]
    if function.has_floats:
        files = [f"arithmetic/{arithmetic}.wgsl", "elementwise/vectors.wgsl", *files]
        name += f",{arithmetic}"
    constants = {
        "AXES": AXES,
        "THREADS": THREADS,
        "PLACES": len(function.inputs) + len(function.outputs) + 1,
        "LITERALS": max(-(-function.literals // 4), 1),
    }
    return described(assemble_builtin(files, constants, (name, _lines(function, quads))), constants)


def _lines(function: Function, quads: Quads) -> Iterator[str]:
    ins, outs = len(function.inputs), len(function.outputs)
    strides = () if quads is None else (*quads, *[1] * (outs + 1))
    types = zip(strides, (*function.inputs, *function.outputs), strict=False)
    whole = {at for at, (stride, dtype) in enumerate(types) if stride and dtype.itemsize == 4}
    for at in range(ins + outs):
        access, name = ("read", f"in{at}") if at < ins else ("read_write", f"out{at - ins}")
        item = "vec4u" if at in whole else "u32"
        yield f"@group(0) @binding({at + 1}) var<storage, {access}> {name}: array<{item}>;"
    # Neighbours take adjacent words: of one element each, or of several if those are packed.
    if strides or any(dtype.itemsize < 4 for dtype in function.outputs):
        lanes = "4u * thread + vec4u(0u, 1u, 2u, 3u)"
    else:
        lanes = "thread + THREADS * vec4u(0u, 1u, 2u, 3u)"
    yield "@compute @workgroup_size(THREADS)"
    yield "fn main(@builtin(workgroup_id) group: vec3u,"
    yield "        @builtin(local_invocation_index) thread: u32) {"
    yield f"  let index = group.x * (4u * THREADS) + {lanes};"
    yield "  let inside = index < vec4u(params.count);"
    if strides:
        yield "  var at = places(vec4u(min(index.x, params.count - 4u)));"
        moving = [at for at, stride in enumerate(strides) if stride and at not in whole]
        yield from (f"  at[{at}] += vec4u(0u, 1u, 2u, 3u);" for at in moving)
    else:
        yield "  let at = places(min(index, vec4u(params.count - 1u)));"
    loads = [
        f"in{at}[at[{at}].x / 4u]" if at in whole else _load(at, dtype.itemsize, part)
        for at, dtype in enumerate(function.inputs)
        for part in range(words_of(1, dtype))
    ]
    # All the loads go out before any arithmetic waits on one.
    for at, step in sorted(enumerate(function.steps), key=lambda pair: pair[1].op != "input"):
        if step.args:
            forms = _UNGUARDED if step.unguarded else _EXPRESSIONS
            value = forms[step.op].format(*[f"v{arg}" for arg in step.args])
        elif step.op == "input":
            value = loads[step.number]
        elif step.op == "literal":
            value = f"vec4u(params.literals[{step.number // 4}].{LANES[step.number % 4]})"
        else:
            value = f"at[{ins + outs}]" if step.op == "position" else f"vec4u({step.number:#x}u)"
        yield f"  let v{at} = {value};"
    results = iter(function.results)
    for at, dtype in enumerate(function.outputs):
        if ins + at in whole:
            yield f"  if inside.x {{ out{at}[at[{ins + at}].x / 4u] = v{next(results)}; }}"
            continue
        for part in range(words_of(1, dtype)):
            stores = _stores(
                f"out{at}", f"at[{ins + at}]", dtype.itemsize, part, f"v{next(results)}"
            )
            yield from (f"  {line}" for line in stores)
    yield "}"


def _word(place: str, size: int, part: int) -> str:
    """The index of the word that holds an element, or one part of it."""
    return {4: place, 8: f"2u * {place} + {part}u"}.get(size) or f"{place} / {4 // size}u"


def _load(at: int, size: int, part: int) -> str:
    words = ", ".join(f"in{at}[{_word(f'at[{at}].{lane}', size, part)}]" for lane in LANES)
    if size >= 4:
        return f"vec4u({words})"
    shifted = f"vec4u({words}) >> ((at[{at}] * {8 * size}u) & vec4u(31u))"
    return f"({shifted}) & vec4u({2 ** (8 * size) - 1:#x}u)"


def _stores(array: str, place: str, size: int, part: int, value: str) -> Iterator[str]:
    each = max(4 // size, 1)
    for first in range(0, 4, each):
        word = f"{value}.{LANES[first]}"
        if each > 1:
            kept = f"select(vec4u(), {value} & vec4u({2 ** (8 * size) - 1:#x}u), inside)"
            weights = [(first <= at < first + each) << 8 * size * (at % each) for at in range(4)]
            word = " | ".join(
                f"({kept}.{lane} * {n}u)" for lane, n in zip(LANES, weights, strict=True) if n
            )
        index = _word(f"{place}.{LANES[first]}", size, part)
        yield f"if inside.{LANES[first]} {{ {array}[{index}] = {word}; }}"
