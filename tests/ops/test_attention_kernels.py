"""The kernels of `nn.attention` give the reference's bits.

No software adapter fuses `fma`, so as written they all take the integer route. To hold the hardware
route too, `unfused` tells the kernels that the adapter fuses, and makes the reference and the
integer route round twice as the adapter does. Order, indexing and guards are then all tested.
"""

from contextlib import nullcontext

import numpy as np
import pytest

from samebits import cpu
from samebits.graph.evaluation import Evaluator
from samebits.graph.tracing import Tracer
from samebits.kernels.lowering import lower
from samebits.kernels.program import BINDING_WORDS, Program
from samebits.ops.attending import ATTEND
from samebits.reference import attending as reference
from tests.cpu.conftest import eager_threads, instruction_set  # noqa: F401
from tests.edits import edited
from tests.values import FLAVOURS, assert_same_bits, floats

EXAMPLES = {example.name: example.trace()[0] for example in ATTEND.examples}
VARIANTS = ("tiles", "blocks", "rows")
UNMASKED = "teams"

TWICE = "fn soft_fma(a: u32, b: u32, c: u32) -> u32 { return soft_add(soft_mul(a, b), c); }"
UNFUSED = [("!fma_is_fused()", "false"), ("fn soft_fma(", f"{TWICE}\nfn unused(")]


@pytest.fixture
def unfused(monkeypatch):
    monkeypatch.setattr(reference, "fma", lambda a, b, c: a * b + c)
    return UNFUSED


def run(runner, graph, edits=(), arithmetic="auto", binding_words=BINDING_WORDS, role=None):
    """The outputs, or else the buffers with that role."""
    program = Program(arithmetic, binding_words=binding_words)
    outputs = lower(program, graph).outputs
    plan = program.plan({str(at): x for at, x in enumerate(outputs)})
    assert all(b.size <= 4 * binding_words for d in plan.dispatches for b in d.bindings)
    for text, stand_in in edits:
        plan = edited(plan, text, stand_in)
    if role:
        names = [name for name in program.buffers if name.startswith(role)]
        return [np.frombuffer(data, "u4") for data in runner.run(plan, names).values()]
    data = runner.run(plan, [x.buffer for x in outputs])
    return [np.frombuffer(data[x.buffer], "f4").reshape(x.shape) for x in outputs]


def check(results, graph, what=""):
    for got, wanted in zip(results, Evaluator(graph)(), strict=True):
        assert_same_bits(got, wanted, what)


def graph_of(*arrays, **options):
    trace = Tracer()
    return trace.graph([trace(ATTEND, *arrays, **{"scale": 0.25} | options)])


def seeded(seed, flavour, variant):
    """Any sizes, options and strides, with one operand in the flavour."""
    rng, trace = np.random.default_rng(seed), Tracer()
    batch, groups, share = rng.integers(1, 3, 3).tolist()
    queries, keys, width, columns = rng.integers(1, (9, 260, 40, 12)).tolist()
    if seed % 4 == 0:
        batch, share, queries = 1, 1, queries + 60
    if seed % 5 == 1:
        width, columns = width % 7 + 1, columns + 60

    if variant == UNMASKED:
        queries, keys = queries % 3 + 1, 3 * keys
        width, columns = 8 * (width // 4) + 4, 4 * columns

    def viewed(values, *, broadcast=False):
        if variant == UNMASKED:
            return trace.constant(values)
        order = rng.permutation(values.ndim)
        x = trace.constant(values.transpose(order).copy())
        layout = x.layout.permuted(np.argsort(order).tolist())
        axis = int(rng.integers(values.ndim))
        if broadcast:
            return x._replace(layout=layout.sliced(axis, slice(-1, None)).broadcast(values.shape))
        return x._replace(layout=layout.sliced(axis, slice(None, None, -1)))

    rows, pool, paged = (batch, groups * share, queries), (batch, groups, keys), seed % 3 == 2
    if paged:
        pool, keys, width, columns = (
            (1, groups, 192),
            keys + -keys % 64,
            width % 20 or 20,
            columns % 20 or 20,
        )
    shapes = (*rows, width), (*pool, width), (*pool, columns)
    hard = int(rng.integers(4))
    q, k, v, bias = (
        floats(seed + 99 * at, shape, flavour if at == hard else "ordinary")
        for at, shape in enumerate((*shapes, (*rows, keys)))
    )
    operands = [viewed(x) for x in (q, k, v)]
    if variant != UNMASKED and (hard == 3 or rng.random() < 0.5):
        operands.append(viewed(bias if hard == 3 else bias > 0, broadcast=rng.random() < 0.5))
    if rng.random() < 0.5:
        operands.append(viewed(rng.integers(-9, keys + 9, (batch, queries), np.int32)))
    if paged:
        operands.append(viewed(rng.integers(4, size=(batch, 1, keys // 64), dtype=np.uint32)))
    before, after = ([None, None, 0, 70][at] for at in rng.integers(4, size=2))
    options = {"before": before, "after": after, "statistics": bool(seed % 3), "variant": variant}
    return trace.graph([trace(ATTEND, *operands, scale=0.4, **options)])


def cases(variant, first=0):
    for seed, flavour in enumerate([*FLAVOURS, *["ordinary"] * 7], first):
        yield seeded(seed, flavour, variant), f"seed {seed}, {flavour}"


@pytest.mark.parametrize("variant", [*VARIANTS, UNMASKED])
def test_the_hardware_route_where_subnormals_are_flushed(swiftshader, unfused, variant):
    for graph, what in cases(variant):
        check(run(swiftshader, graph, unfused), graph, what)


@pytest.mark.parametrize("variant", VARIANTS)
def test_narrow_bindings_change_no_bit(lavapipe, unfused, variant):
    for graph, what in cases(variant, 100):
        check(run(lavapipe, graph, unfused, binding_words=5000), graph, what)


@pytest.mark.parametrize("arithmetic", ["soft", "auto"])
def test_the_integer_route(llvmpipe, arithmetic):
    for graph, what in cases("blocks", 200):
        check(run(llvmpipe, graph, arithmetic=arithmetic), graph, what)


def test_the_compiled_cpu(instruction_set, eager_threads):  # noqa: F811
    for graph, what in cases(None, 300):
        check(cpu.evaluator(graph)(), graph, what)


@pytest.mark.parametrize("variant", VARIANTS)
def test_more_keys_than_the_loop_cap(lavapipe, unfused, variant):
    """The reference takes a step for each key, so most are hidden."""
    q, k, v = (floats(seed, (1, 1, n, 3)) for seed, n in enumerate((2, 140000, 140000)))
    blocks = np.arange(140000) // 64 % 200 == 187
    graph = graph_of(q, k, v, np.broadcast_to(blocks, (1, 1, 2, 140000)), variant=variant)
    check(run(lavapipe, graph, unfused), graph_of(q, k[:, :, blocks], v[:, :, blocks]))


def test_values_from_real_networks_raise_no_doubt(lavapipe, unfused):
    q, k, v = (floats(seed, (1, 4, 150, 16)) for seed in range(3))
    bias = np.zeros((1, 4, 150, 150), "f4")
    q[:, 0] *= 30
    q[:, 1, 90:], k[:, 1, 90:], v[:, 1] = 0, 0, v[:, 1].clip(0)
    bias[:, 2, 100:], bias[:, 2, :, :70] = reference.LOWEST, reference.LOWEST
    bias[:, 3] = np.arange(150) / 2
    graph = graph_of(q, k, v, bias, after=0, variant="tiles")
    check(run(lavapipe, graph, unfused), graph)
    assert not run(lavapipe, graph, unfused, role="doubts")[0].any()
    assert run(lavapipe, graph, role="doubts")[0].all()


def test_memory_is_linear_in_the_length():
    program, x = Program("auto"), np.zeros((1, 1, 20000, 4), "f4")
    lower(program, graph_of(x, x, x, after=0))
    assert sum(buffer.size for buffer in program.buffers.values()) < 2 * 4 * x.nbytes


# The guard's text, and what stands in for it.
GUARDS = [
    ("((0u - met.x) - 1u < (87u << 24u) - 1u) |", ""),
    ("| (met.y >= (167u << 24u))", ""),
    ("(bitcast<vec4i>(bias) >= vec4i(227 << 23u)) |", ""),
    ("| (bias > vec4u(HIDDEN))", ""),
    ("doubted |= (factor != vec4u()) &", "doubted |= vec4(false) &"),
]


def test_the_example_passes_with_its_guards(swiftshader, unfused):
    graph = EXAMPLES["attend-edges-tiles"]
    check(run(swiftshader, graph, unfused), graph)


@pytest.mark.parametrize("guard", GUARDS)
def test_the_example_fails_without_the_guard(swiftshader, unfused, guard):
    graph = EXAMPLES["attend-edges-tiles"]
    results = run(swiftshader, graph, [*unfused, guard])
    with pytest.raises(AssertionError, match="words differ"):
        check(results, graph)


@pytest.mark.parametrize("guard", [None, GUARDS[0]])
def test_the_example_of_decoding_needs_its_guard(swiftshader, unfused, guard):
    graph = EXAMPLES["attend-decoding-teams"]
    results = run(swiftshader, graph, [*unfused, *[guard] * bool(guard)])
    with pytest.raises(AssertionError, match="words differ") if guard else nullcontext():
        check(results, graph)


def test_the_example_fails_if_an_adapter_is_wrongly_taken_to_fuse(swiftshader):
    graph = EXAMPLES["attend-edges-tiles"]
    results = run(swiftshader, graph, UNFUSED)
    with pytest.raises(AssertionError, match="words differ"):
        check(results, graph)
