"""What every declaration promises. A new primitive is tested here without being named."""

import zlib
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from samebits import cpu, ops
from samebits.dtypes import FLOAT32
from samebits.graph.evaluation import Evaluator
from samebits.graph.fusion import joined
from samebits.graph.nodes import CONSTANT, Graph
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program
from samebits.ops.scalar.declaring import Accuracy, Elementwise, elementwise
from samebits.reference import ops as released
from samebits.reference.samples import scalars
from samebits.scalar.evaluation import IN_NUMPY, evaluate
from samebits.scalar.simplifying import for_adapters
from samebits.scalar.values import unguarded
from tests.values import EDGES, FLAVOURS, assert_same_bits, floats
from tools import declarations

ELEMENTWISE = [p for p in ops.primitives().values() if isinstance(p, Elementwise)]
SIGN = np.uint32(1 << 31)


def functions(primitive):
    for types in primitive.types:
        for options in primitive.options:
            call = primitive, tuple(range(len(types))), tuple(sorted(options.items()))
            yield joined(types, (), (call,), (len(types),))


def operands(types, count=6000):
    """Each type's edges against each other's, any bits at all, and ordinary values."""
    made = []
    for at, dtype in enumerate(types):
        rng, edges = np.random.default_rng(at), scalars(dtype)
        paired = edges[np.arange(128**2) // 128 ** (at % 2) % len(edges)]
        others = [rng.choice(edges, 2 * count)]
        if dtype == FLOAT32:
            scales = np.float32(2) ** rng.integers(-8, 8, count).astype("f4")
            others = [floats(at, (count,), "bits"), floats(at, (count,)) * scales]
        made.append(np.concatenate([paired, *others]))
    return made


def hostile(seed):
    """An adapter that takes every liberty in the steps that have no guard."""
    rng = np.random.default_rng(seed)

    def loose(words):
        tiny = words & ~SIGN < 0x800000
        return np.where(tiny, rng.integers(0, 2, words.shape, np.uint32) * SIGN, words)

    def operation_of(step):
        exact = IN_NUMPY[step.op]
        bare = step.unguarded and step.op in ("f_add", "f_subtract", "f_multiply")
        if not bare and step.op not in ("f_floor", "f_to_int", "f_from_int"):
            return exact

        def operation(*words):
            words = np.broadcast_arrays(*words)
            if step.op == "f_from_int":
                result, undefined = exact(*words), abs(words[0].view("i4").astype(int)) > 2**24
            elif step.op == "f_to_int":
                result, undefined = exact(*words), words[0] & ~SIGN >= 0x4F000000
            else:
                result = loose(exact(*map(loose, words)))
                undefined = np.any([x & ~SIGN >= 0x7F800000 for x in (result, *words)], axis=0)
            return np.where(undefined, rng.integers(0, 2**32, result.shape, np.uint32), result)

        return operation

    return operation_of


def survives_an_adapter(function):
    values = operands(function.inputs)
    shape = values[0].shape if values else (100,)
    (wanted,) = evaluate(function, shape, values)
    (got,) = evaluate(for_adapters(function), shape, values, (), hostile(0))
    return got.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("primitive", ELEMENTWISE, ids=str)
def test_no_unguarded_step_can_show(primitive):
    assert all(map(survives_an_adapter, functions(primitive)))


def test_a_false_promise_is_seen():
    @elementwise()
    def careless(x):
        with unguarded():
            return x * x

    assert not any(map(survives_an_adapter, functions(careless)))


def worst_error(primitive):
    """In ulps of the exact result, where that is finite. Elsewhere the two must be the same."""
    accuracy, worst = primitive.accuracy, 0.0
    for function, options in zip(functions(primitive), cycle(primitive.options)):
        if set(function.inputs) == {FLOAT32}:
            values = operands(function.inputs)
            (got,) = evaluate(function, values[0].shape, values)
            with np.errstate(all="ignore"):
                exact = accuracy.exact(*[x.astype(np.float64) for x in values], **options)
                rounded, inside = exact.astype(np.float32), ~(values[0] < accuracy.least)
                ulp = 2.0 ** np.maximum(np.frexp(exact)[1] - 24, -149)
                errors = abs(got - exact) / ulp
            errors[(got == rounded) & np.isinf(got) | np.isnan(got) & np.isnan(exact)] = 0
            worst = max(worst, np.nan_to_num(errors[inside], nan=np.inf).max())
    return worst


@pytest.mark.parametrize("primitive", [p for p in ELEMENTWISE if p.accuracy], ids=str)
def test_a_function_is_as_accurate_as_it_says(primitive):
    assert worst_error(primitive) <= primitive.accuracy.ulps


def test_a_wrong_bound_is_seen():
    exp = ops.primitives()["exp"]
    assert worst_error(exp) > 1
    assert worst_error(replace(exp, accuracy=Accuracy(3.1, np.exp))) > 1000


RELEASED = "add subtract multiply divide maximum minimum negative sqrt exp sigmoid root"


@pytest.mark.parametrize("name", RELEASED.split())
def test_a_scalar_function_is_the_released_numpy_one(name):
    function = next(f for f in functions(ops.primitives()[name]) if f.inputs[0] == FLOAT32)
    values = [np.append(x, EDGES) for x in operands(function.inputs, 200_000)]
    (got,) = evaluate(function, values[0].shape, values)
    assert_same_bits(got, getattr(released, name)(*values))


def reseeded(graph, flavour, seed):
    """The graph with other values in its float constants."""
    nodes = list(graph.nodes)
    for at, node in enumerate(nodes):
        if node.primitive is CONSTANT and node.dtype == FLOAT32:
            data = floats([seed, at], node.shape, flavour).tobytes()
            nodes[at] = node._replace(options=tuple((dict(node.options) | {"data": data}).items()))
    return Graph(tuple(nodes), graph.outputs)


WRITTEN = [
    example
    for example in ops.examples()
    if not any(example in primitive.examples for primitive in ELEMENTWISE)
]


@pytest.mark.parametrize("example", WRITTEN, ids=lambda example: example.name)
def test_an_example_holds_on_other_values(swiftshader, example):
    seed = zlib.crc32(example.name.encode())
    flavour = list(FLAVOURS)[seed % len(FLAVOURS)]
    graph = reseeded(example.trace()[0], flavour, seed)
    wanted = [x.tobytes() for x in Evaluator(graph)()]
    assert [x.tobytes() for x in cpu.evaluator(graph)()] == wanted, flavour
    program = Program("auto")
    plan = program.plan({str(at): x for at, x in enumerate(lower(program, graph).outputs)})
    outputs = plan.result(swiftshader.run(plan, plan.result_buffers())).outputs
    assert [got[: len(x)] for got, x in zip(outputs, wanted, strict=True)] == wanted, flavour


def test_every_primitive_has_an_example():
    # `copy` is in every case that moves data, and `root` is the paper's row `sqrt`.
    assert {name for name, p in ops.primitives().items() if not p.examples} <= {"copy", "root"}


def test_the_types_and_the_manual_are_written_from_the_declarations():
    for file, text in declarations.written().items():
        assert file.read_text(encoding="utf-8") == text, f"{file.name} is stale: run `make repin`"
