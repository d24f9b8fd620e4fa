"""A seeded search for results that depend on where a size falls against a tile, slab or block.

Each family draws shapes, types and layouts, and each of its variants is forced. A module takes long
to compile and a call does not, so there are many calls of each.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from samebits import cpu
from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, INT64, NAMES, UINT8, UINT32
from samebits.graph.evaluation import Evaluator
from samebits.graph.layout import dense
from samebits.graph.tracing import Tracer
from samebits.kernels.lowering import lower
from samebits.kernels.program import BINDING_WORDS, Program
from samebits.ops import folds, primitives, tables
from samebits.reference.folds import FOLDS, SCANS
from samebits.reference.pooling import MODES
from samebits.reference.shapes import ORDERS
from tests.cpu.conftest import eager_threads  # noqa: F401
from tests.ops.moving import noise
from tests.ops.test_attention_kernels import unfused  # noqa: F401
from tests.values import floats

pytestmark = pytest.mark.long


class Draw:
    """The choices of one call."""

    def __init__(self, seed):
        self.rng, self.trace = np.random.default_rng(seed), Tracer()
        self.exact = seed % 4 > 0

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def upto(self, most, least=1):
        return int(self.rng.integers(least, most + 1))

    def size(self, most, grain=1):
        """A few, or any, or beside a multiple of a power of two."""
        most //= grain
        step = 1 << self.upto(most.bit_length() - 1, 0)
        beside = step * self.upto(most // step) + self.pick(-2, -1, 0, 0, 1, 2)
        size = self.pick(self.upto(min(most, 9)), self.upto(most), beside, beside)
        return grain * max(size, 1)

    def sizes(self, room, *mosts):
        """Their product is within the room."""
        while np.prod(sizes := [self.size(most) for most in mosts]) > room:
            pass
        return sizes

    def values(self, shape, dtype=FLOAT32):
        """Products of 12 bits are exact, so any adapter takes the quick kernels for them."""
        if dtype not in (FLOAT32, FLOAT16, BFLOAT16):
            return noise(self.rng, shape, dtype)
        x = floats(self.rng, shape)
        if dtype == BFLOAT16:
            return (x.view(UINT32) >> 16).astype(np.uint16).view(dtype)
        return (x.view(UINT32) & 0xFFFFF000 if self.exact else x).view(FLOAT32).astype(dtype)

    def tied(self, shape, dtype):
        return self.rng.choice(self.values((self.pick(3, 40, 5000),), dtype), shape)

    def view(self, shape, dtype=FLOAT32, *, order=None, grain=None):
        """Axes in any order, with gaps and reversals. With a grain, the innermost keeps to it."""
        rank, plain = len(shape), self.pick(True, False)
        order = order or self.pick([*range(rank)], self.rng.permutation(rank).tolist())
        cuts, whole = [], []
        for axis in order:
            start, step, spare = 0, 1, 0
            if grain and not plain:
                start, spare = (self.upto(1, 0) * (grain if axis == order[-1] else 1) for _ in "ab")
            elif not plain and (shape[axis] > 3 or rank < 4):
                start, step, spare = self.upto(3, 0), self.pick(1, 1, 1, 2, -1), self.upto(2, 0)
            stop = start + shape[axis] * abs(step)
            cuts.append((slice(start, stop), slice(None, None, step)))
            whole.append(stop + spare)
        x = self.trace.constant(self.values(whole, dtype))
        layout = x.layout
        for axis, (part, steps) in enumerate(cuts):
            layout = layout.sliced(axis, part).sliced(axis, steps)
        return x._replace(layout=layout.permuted(np.argsort(order).tolist()))

    def call(self, name, *operands, **options):
        shown = [getattr(x, "layout", x.shape) for x in operands], [x.dtype for x in operands]
        self.what = f"{name} {shown} {options}"
        return self.trace.graph([self.trace(primitives()[name], *operands, **options)])


def blocked(draw, variant):
    grain = draw.pick(1, 4, 8)
    batch, m, n, k = draw.sizes(300_000, 2, 270, 270, draw.pick(70, 600, 1100) // grain)
    right = draw.pick(FLOAT32, FLOAT32, BFLOAT16, FLOAT16)
    left = draw.pick(*[FLOAT32] * 6, BFLOAT16, FLOAT16)
    a, b = draw.view((batch, m, k * grain), left), draw.view((batch, k * grain, n), right)
    return draw.call("matmul_blocked", a, b, variant=variant)


def thin(draw, variant):
    dtype, grain = draw.pick(FLOAT32, BFLOAT16, BFLOAT16, FLOAT16), draw.pick(4, 8, 8)
    batch, few, many, k = draw.sizes(30_000, 2, 9, 140, draw.pick(600, 4800) // grain)
    k, turned = k * grain, draw.pick(False, False, True)
    lines = {"order": [0, 1, 2], "grain": 8} if variant == "streamed" or draw.upto(1, 0) else {}
    pair = draw.view((batch, few, k)), draw.view((batch, many, k), dtype, **lines)
    a, b = pair[::-1] if turned else pair
    b = b._replace(layout=b.layout.permuted([0, 2, 1]))
    return draw.call("matmul_blocked", a, b, variant=variant)


def int8(draw, variant):
    batch, m, n = draw.sizes(20_000, 2, 140, 270)
    k = draw.size(draw.pick(140, 600), draw.pick(1, 4, 4))
    a, b = (draw.view(s, draw.pick(INT8, UINT8)) for s in ((batch, m, k), (batch, k, n)))
    return draw.call("matmul_int8", a, b, variant=variant)


def chain(draw, variant):
    m, n, k = draw.sizes(600_000, 270, 270, draw.pick(40, 300, 1100))
    if variant == "q16":
        return draw.call("matmul_q16", draw.view((m, k), INT32), draw.view((k, n), INT32))
    return draw.call("matmul", draw.view((m, k)), draw.view((k, n)), variant=variant)


def convolution(draw, variant):
    rank = draw.pick(1, 2, 2, 2, 3)
    most, rows = (150, 20, 6)[rank - 1], 6 if "depthwise" in variant else 140
    mosts = 3, 3, draw.pick(1, rows, rows), draw.pick(3, 70, 300), *[most] * rank, *[5] * rank
    batch, groups, rows, channels, *rest = draw.sizes(150_000, *mosts)
    places, taps, transposed = rest[:rank], rest[rank:], draw.pick(False, False, True)
    axes = tuple((n, draw.pick(1, 1, 2, 3), draw.pick(1, 1, 2), draw.upto(3, -1)) for n in places)
    lengths = [(n // s if transposed else n * s) + draw.upto(3) for n, s, _, _ in axes]
    x = draw.view((batch, groups, channels, *lengths))
    weight = draw.view((groups, rows, channels, *taps))
    return draw.call("conv", x, weight, axes=axes, transposed=transposed, variant=variant)


def attend(draw, variant):
    teams, paged = variant == "teams", draw.pick(False, False, True)
    grain = 4 if teams else draw.pick(1, 4)
    mosts = 2, 2, 4, 4 if teams else 140, 900 if teams else 270, 136 // grain, 264 // grain
    while True:
        batch, groups, share, queries, keys, width, columns = map(draw.size, mosts)
        if batch * groups * share * (queries + 8) * keys * (width + columns) * grain < 1_500_000:
            break
    rows, pool = (batch, groups * share, queries), (batch, groups, keys)
    if paged:
        pool, keys = (1, groups, 192), keys + -keys % 64
    lines = {"order": draw.pick([0, 1, 2, 3], [0, 2, 1, 3]), "grain": 4} if grain == 4 else {}
    shapes = (*rows, width * grain), (*pool, width * grain), (*pool, columns * grain)
    operands = [draw.view(shape, **lines) for shape in shapes]
    if not teams and draw.upto(1, 0):
        operands.append(draw.view((*rows, keys), draw.pick(FLOAT32, np.dtype(bool))))
    if draw.upto(1, 0):
        operands.append(draw.rng.integers(-3, keys + 3, (batch, queries), INT32))
    if paged:
        operands.append(draw.rng.integers(3, size=(batch, 1, keys // 64), dtype=UINT32))
    before, after = draw.pick(None, None, draw.size(200)), draw.pick(None, 0, 0, draw.size(70))
    options = {"before": before, "after": after, "statistics": draw.pick(False, True)}
    return draw.call("attend", *operands, scale=0.1, variant=variant, **options)


def causal(draw, variant):
    groups, share, queries, width = draw.sizes(3000, 2, 3, 140, 140)
    keys = queries + draw.pick(0, draw.size(70), draw.size(300))
    operands = [draw.values((queries, groups * share, width))]
    operands += [draw.values((keys, groups, width)) for _ in "kv"]
    if draw.upto(1, 0):
        first = draw.rng.integers(keys, size=queries)
        operands.append(np.stack([first, draw.rng.integers(keys - first) + 1], 1).astype(UINT32))
    return draw.call("attention", *operands, variant=variant)


def rows(draw, name):
    shape = draw.sizes(40_000, 140, draw.pick(70, 1100, 9000))
    x, weight, bias = draw.values(shape), draw.values(shape[1:]), draw.values(shape[1:])
    operands = (x, weight, bias)[: ("softmax", "rmsnorm", "layernorm").index(name) + 1]
    return draw.call(name, *operands, order=draw.pick(*ORDERS))


def nn_rows(draw, name):
    count, width = draw.sizes(40_000, 300, draw.pick(70, 1100, 9000))
    x, flag = draw.values((count, width * draw.pick(1, 4))), draw.pick(False, True)
    if name != "nn_norm":
        return draw.call(name, x, **{"log" if name == "nn_softmax" else "centred": flag})
    vectors = [draw.values(x.shape[1:]) for _ in range(draw.pick(0, 1, 1, 2))]
    biased = len(vectors) == 2 or (len(vectors) == 1 and draw.pick(False, False, True))
    return draw.call(name, x, *vectors, centred=flag, biased=biased, eps=1e-5)


def reduction(draw, name):
    shape = draw.sizes(100_000, 70, draw.pick(300, 5000, 70_000), draw.pick(1, 40))
    if name == "sum":
        return draw.call(name, draw.values(shape), axis=draw.pick(None, 0, 1, 1, 2))
    if name == "mean":
        return draw.call(name, draw.values(shape))
    dtype = draw.pick(*folds.TYPES)
    step = draw.pick(*FOLDS[dtype == FLOAT32 :])
    return draw.call(name, draw.tied(shape, dtype), step=step)


def scan(draw, name):
    shape, dtype = draw.sizes(30_000, 140, draw.pick(70, 1100, 9000)), draw.pick(*folds.TYPES)
    x = draw.values(shape, dtype)
    # A long product must neither overflow nor reach zero.
    x = 1 + x / 64 if dtype == FLOAT32 else x | np.ones((), dtype)
    return draw.call(name, x, **{"step": draw.pick(*SCANS)} if name == "scan" else {})


def order(draw, name):
    count, length = draw.sizes(20_000, 70, draw.pick(70, 1100, 9000))
    if name == "cutoff":
        x = draw.tied((count, length), UINT32) >> draw.upto(31, 0)
        counted = draw.pick(False, True)
        totals = np.count_nonzero(x, axis=1) if counted else x.sum(1)
        return draw.call(name, x, (totals * draw.rng.random(count)).astype(INT64), counted=counted)
    x = draw.tied((count, length), draw.pick(*folds.TYPES))
    if name == "argsort":
        keep = min(draw.pick(length, draw.size(length), draw.size(300)), length)
        return draw.call(name, x, descending=draw.pick(False, True), keep=keep)
    sought = draw.rng.choice(x.ravel(), (count, draw.size(300)))
    return draw.call(name, np.sort(x), sought, side=draw.pick("left", "right"))


def pool(draw, mode):
    x = draw.tied(draw.sizes(5000, 9, 40, 70), FLOAT32)

    def windows(length):
        size, stride, dilation = draw.upto(5), draw.upto(3), draw.pick(1, 1, 2)
        sliding = length // stride + draw.upto(1, 0) or 1, size, stride, dilation, draw.upto(2, 0)
        return draw.pick(sliding, sliding, (draw.size(length), 0, 1, 1, 0))

    return draw.call("pool", x, mode=mode, rows=windows(x.shape[1]), columns=windows(x.shape[2]))


def move(draw, name):
    dtype, shape = draw.pick(*NAMES), draw.sizes(10_000, 5, 70, 140)
    if name == "concat":
        axis = draw.upto(2, 0)
        shapes = [(*shape[:axis], draw.size(40), *shape[axis + 1 :]) for _ in range(draw.upto(3))]
        return draw.call(name, *(draw.view(each, dtype) for each in shapes), axis=axis)
    if name == "paste":
        place = dense(tuple(shape))
        for axis, n in enumerate(shape):
            part = slice(draw.upto(n - 1, 0), None, draw.pick(1, 1, 2, -1))
            place = place.sliced(axis, draw.pick(slice(None), part))
        x, part = draw.values(shape, dtype), draw.view(place.shape, dtype)
        return draw.call(name, x, part, strides=place.strides, offset=place.offset)
    height, count, width = draw.sizes(200_000, 300, draw.pick(70, 2100), 70)
    table, keys = draw.view((height, width), dtype), draw.rng.integers(height + 1, size=count)
    if name == "gather":
        return draw.call(name, table, keys.astype(UINT32))
    combine = draw.pick("replace", *(tables.FOLDS if dtype in tables.FOLDED else ()))
    lines = draw.view((count, width), dtype)
    return draw.call(name, table, keys.astype(UINT32), lines, combine=combine)


TILES = ["small", "wide", "large", "huge", "small-split", "wide-split", "large-split"]
CONVOLUTIONS = ["".join(x) for x in product(("small", "medium", "depthwise"), ("", "-split"))]

# The calls of each variant, and the variants.
FAMILIES = {
    blocked: (40, TILES),
    thin: (80, ["thin", "streamed"]),
    int8: (100, ["small", "large"]),
    chain: (40, ["thin", "small", "medium", "large", "q16"]),
    convolution: (60, CONVOLUTIONS),
    attend: (40, ["rows", "blocks", "teams", "tiles"]),
    causal: (60, ["general", "wide"]),
    rows: (60, ["softmax", "rmsnorm", "layernorm"]),
    nn_rows: (100, ["nn_softmax", "nn_norm", "nn_moments"]),
    reduction: (100, ["sum", "mean", "fold"]),
    scan: (100, ["scan", "product"]),
    order: (100, ["argsort", "searchsorted", "cutoff"]),
    pool: (60, MODES),
    move: (120, ["concat", "paste", "gather", "scatter"]),
}
SEARCHES = [
    pytest.param(family, variant, id=f"{family.__name__}-{variant}")
    for family, (_, variants) in FAMILIES.items()
    for variant in variants
]


# Where every product is exact, an adapter that does not fuse can take the route of one that does.
FUSED = [("fn fma_is_fused()", "fn fma_is_fused() -> bool { return true; }\nfn unused()")]


def on_adapter(runner, graph, edits, binding_words=BINDING_WORDS):
    program = Program("auto", binding_words=binding_words)
    (out,) = lower(program, graph).outputs
    plan = program.plan({"output": out})
    for text, stand_in in edits:
        modules = [replace(m, source=m.source.replace(text, stand_in)) for m in plan.modules]
        plan = replace(plan, modules=tuple(modules))
    data = runner.run(plan, [out.buffer])[out.buffer]
    return np.frombuffer(data, out.dtype, out.size, 4 * out.start)


def search(family, variant, run):
    count, variants = FAMILIES[family]
    first, wrong = count * variants.index(variant), []
    for seed in range(first, first + count):
        graph = family(draw := Draw(seed), variant)
        wanted = Evaluator(graph)()[0].tobytes()
        for where, got in run(draw, graph):
            if got.tobytes() != wanted:
                wrong.append(f"seed {seed}, {where}: {draw.what}")
    assert not wrong, "\n".join([f"{len(wrong)} results differ", *wrong[:5]])


@pytest.fixture(params=["lavapipe", "llvmpipe"])
def mesa(request):
    """Through OpenGL, Mesa regroups floats that it leaves alone through Vulkan."""
    return request.getfixturevalue(request.param)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize(("family", "variant"), SEARCHES)
def test_any_shape_gives_the_references_bits(mesa, family, variant):
    def run(draw, graph):
        yield "cpu", cpu.evaluator(graph)()[0]
        if family is attend:
            return
        edits = FUSED if draw.exact and family in (blocked, thin, convolution) else ()
        yield "the adapter", on_adapter(mesa, graph, edits)
        if draw.pick(True, False, False):
            # A binding must hold a block of a convolution's terms.
            words = 1 << 16 if family is convolution else 1 << 13
            yield "narrow bindings", on_adapter(mesa, graph, edits, words)

    search(family, variant, run)


@pytest.mark.parametrize("variant", FAMILIES[attend][1])
def test_any_shape_on_the_hardware_route_of_attention(mesa, unfused, variant):  # noqa: F811
    search(attend, variant, lambda _, graph: [("the adapter", on_adapter(mesa, graph, unfused))])
