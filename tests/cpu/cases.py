"""Graphs to run on the compiled CPU, each of which is held to the reference's bytes."""

from functools import cache
from itertools import cycle

import numpy as np

from samebits import cpu, ops
from samebits.graph.evaluation import Evaluator
from samebits.graph.tracing import Tracer
from samebits.reference.samples import words
from samebits.reference.shapes import ORDERS
from tests.values import FLAVOURS, floats

P = ops.primitives()


def graph_of(build):
    trace = Tracer()
    outputs = build(trace)
    return trace.graph(outputs if isinstance(outputs, list) else [outputs])


def compiled(graph):
    return Evaluator(graph, cpu.kernel_of, fuse=True)


def assert_same(got, wanted, what=""):
    assert len(got) == len(wanted)
    for number, (a, b) in enumerate(zip(got, wanted, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), what
        same = a.tobytes() == b.tobytes()
        assert same and a.flags.c_contiguous, f"{what}: output {number} of shape {a.shape} differs"


def view(trace, values, how):
    """The values, held in memory in another way."""
    if how == "transposed":
        return trace.constant(values.T.copy()).T
    if how == "plain":
        return trace.constant(values)
    x = trace.constant(np.repeat(values[..., ::-1], 2, axis=-1))
    return x._replace(layout=x.layout.sliced(values.ndim - 1, slice(None, None, -2)))


HOW = ("plain", "transposed", "backwards")


def _maker(trace):
    """Makes operands in every flavour, and in every layout, in turn."""
    seeds, flavours, hows = iter(range(10**6)), cycle(FLAVOURS), cycle((*HOW, "plain", "plain"))

    def make(*shape, flavour=None, how=None):
        return view(trace, floats(next(seeds), shape, flavour or next(flavours)), how or next(hows))

    return make


def _products(trace):
    make = _maker(trace)
    shapes = [(1, 1, 1), (1, 300, 3), (1, 576, 200), (3, 33, 16), (8, 530, 37), (9, 257, 65)]
    shapes += [(70, 40, 2), (2, 7, 4200), (400, 20, 270), (50, 600, 90)]
    return [
        trace(P["matmul"], make(m, k, flavour=flavour), make(k, n, flavour=flavour, how=how))
        for m, k, n in shapes
        for how in HOW
        for flavour in ("ordinary", "sprinkled")
    ] + [
        trace(P["matmul"], make(m, 21, flavour=flavour), make(21, 35, flavour=flavour))
        for flavour in FLAVOURS
        for m in (2, 11)
    ]


def _fixed_products(trace):
    def make(seed, shape, how):
        return view(trace, words(seed, shape).view(np.int32), how)

    return [
        trace(P["matmul_q16"], make(1, (m, k), left), make(2, (k, n), right))
        for m, k, n in [(1, 1, 1), (3, 300, 5), (131, 130, 141)]
        for left, right in zip(HOW, HOW[1:] + HOW[:1], strict=True)
    ]


def _rows(trace):
    make, results = _maker(trace), []
    for order in ORDERS:
        for shape in [
            (1,),
            (5, 3),
            (2, 3, 16),
            (7, 63),
            (7, 64),
            (7, 65),
            (9, 200),
            (70, 1000),
        ] * 2:
            x, weight, bias = make(*shape), make(shape[-1]), make(shape[-1])
            results.append(trace(P["softmax"], x, order=order))
            results.append(trace(P["rmsnorm"], x, weight, order=order, eps=0.0))
            results.append(trace(P["layernorm"], x, weight, bias, order=order))
    return results


def _attention(trace):
    make, results, rng = _maker(trace), [], np.random.default_rng(0)
    shapes = [(1, 1, 1, 1, 1), (1, 200, 9, 3, 64), (70, 70, 2, 1, 5), (30, 131, 6, 2, 80)]
    cases = [(shape, flavour) for shape in shapes for flavour in ("ordinary", "peaked")]
    for (tq, tk, h, g, d), flavour in cases + [((9, 19, 2, 2, 3), each) for each in FLAVOURS]:
        q, k, v = (make(*s, d, flavour=flavour) for s in ((tq, h), (tk, g), (tk, g)))
        firsts = rng.integers(0, tk, tq)
        spans = np.stack([firsts, rng.integers(1, tk - firsts + 1)]).astype(np.uint32)
        results.append(trace(P["attention"], q, k, v))
        results.append(trace(P["attention"], q, k, v, trace.constant(spans).T))
    return results


def _rope(trace):
    make = _maker(trace)
    return [
        trace(P["rope"], make(*shape), base=base, offset=offset)
        for shape in [(1, 1, 2), (5, 3, 34), (1, 9, 64), (200, 4, 128)]
        for base, offset in [(1.0, 0), (1e4, 7), (5e5, 2**17 - 200)]
    ]


def _sums(trace):
    make = _maker(trace)
    results = [trace(P["sum"], make(3, 50, 9), axis=a) for _ in FLAVOURS for a in (None, 0, 1, -1)]
    results += [trace(P["sum"], make(2, 70001), axis=a) for _ in range(2) for a in (None, 1)]
    results += [trace(P["sum"], np.float32(3)), trace(P["sum"], make(300, 200), axis=0)]
    # A bin as full as it can be, with its lowest bit set, and then all but that bit taken away.
    full = np.full(2**15 + 1, 0x47FFFFFF, np.uint32)
    full[0] = 0x40000001
    # The least floats keep it from the quicker way.
    full = np.concatenate([np.array([1, 1 | 1 << 31], "u4"), full, full[1:] | 1 << 31]).view("f4")
    return [*results, trace(P["sum"], full), trace(P["sum"], full[:-2])]


def _random(trace):
    return [
        result
        for n, counter in [(1, 0), (17, 2**32 - 9), (64, 2**96 - 1), (40001, 2**128 - 999)]
        for result in (
            trace(P["philox"], blocks=n, key=(n, 2**32 - 1), counter=counter),
            trace(P["uniform"], shape=(n,), key=(1, n), counter=counter),
        )
    ]


def _fused(trace):
    make, results = _maker(trace), []
    for shape in [(1,), (3, 5), (100, 3), (33, 130), (300, 400)] * 3:
        a = trace(P["multiply"], make(*shape), trace(P["sigmoid"], make(*shape)))
        b = trace(P["maximum"], trace(P["add"], a, np.float32(0.1)), make(shape[-1]))
        results += [a, trace(P["divide"], trace(P["sqrt"], b), make(*shape[:-1], 1))]
    return results


SEEDED = {
    build.__name__[1:]: build
    for build in (_products, _fixed_products, _rows, _attention, _rope, _sums, _random, _fused)
}
EXAMPLES = {example.name: example for example in ops.examples() if not example.same_as}


@cache
def case(name):
    """A graph, and what the reference makes of it."""
    graph = graph_of(SEEDED[name]) if name in SEEDED else EXAMPLES[name].trace()[0]
    return graph, Evaluator(graph)()


def check(name):
    graph, wanted = case(name)
    assert_same(compiled(graph)(), wanted, name)
