"""One Digest's thirteen probe rows, and four ragged rows whose shapes are less forgiving."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from samebits.cases.builtin.row import Row
from samebits.cases.builtin.together import swiglu
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Example, Tracer
from samebits.ops.attention import ATTENTION, ROPE
from samebits.ops.linalg import MATMUL
from samebits.ops.rows import LAYERNORM, RMSNORM, SOFTMAX
from samebits.ops.scalar.arithmetic import add, multiply
from samebits.ops.scalar.one_digest import root, sigmoid
from samebits.ops.tables import GATHER
from samebits.reference import inputs
from samebits.reference.words import Floats

noise, weights = cache(inputs.noise), cache(inputs.weights)


def _x() -> Floats:
    return noise(1, (12, 64))


def _heads(trace: Tracer, x: Ref, matrix: Floats) -> Ref:
    return trace.reshape(trace(MATMUL, x, matrix), 12, 4, 16)


def _product(trace: Tracer) -> Ref:
    return trace(MATMUL, _x(), noise(2, (64, 64)))


def _rmsnorm(trace: Tracer, order: str = "chain") -> Ref:
    return trace(RMSNORM, _x(), noise(3, 64) + 1, order=order)


def _layernorm(trace: Tracer, order: str = "chain") -> Ref:
    return trace(LAYERNORM, _x(), noise(3, 64) + 1, noise(4, 64), order=order)


def _softmax(trace: Tracer, order: str = "chain") -> Ref:
    return trace(SOFTMAX, _x(), order=order)


def _attention(trace: Tracer) -> Ref:
    m = trace.reshape(_product(trace), 12, 4, 16)
    return trace(ATTENTION, m, _heads(trace, _rmsnorm(trace), noise(2, (64, 64))), m)


def _transformer(trace: Tracer) -> Ref:
    def norm(x: Ref, n: int) -> Ref:
        return trace(RMSNORM, x, weights(n, 64) + 1, order="chain")

    x = trace(GATHER, weights(100, (32, 64)), (7 * np.arange(12, dtype=np.uint32) + 1) % 32)
    for n in (10, 20, 30):
        h = norm(x, n + 1)
        q, k, v = (_heads(trace, h, weights(n + i, (64, 64))) for i in (3, 4, 5))
        mixed = trace.reshape(trace(ATTENTION, trace(ROPE, q), trace(ROPE, k), v), 12, 64)
        x = trace(add, x, trace(MATMUL, mixed, weights(n + 6, (64, 64))))
        h = norm(x, n + 2)
        gate, up = (trace(MATMUL, h, weights(n + i, (64, 128))) for i in (7, 8))
        x = trace(add, x, trace(MATMUL, swiglu(trace, gate, up), weights(n + 9, (128, 64))))
    return trace(MATMUL, norm(x, 200), weights(300, (64, 32)))


_ROWS: dict[str, Callable[[Tracer], Ref]] = {
    "matmul": _product,
    "rmsnorm": _rmsnorm,
    "layernorm": _layernorm,
    "softmax": _softmax,
    "sqrt": lambda trace: trace(
        root, trace(add, trace(multiply, _x(), _x()), np.array(0.25, np.float32))
    ),
    "sigmoid": lambda trace: trace(sigmoid, _x()),
    "rope": lambda trace: trace(ROPE, trace.reshape(_product(trace), 12, 4, 16)),
    "attention": _attention,
    "rmsnorm-tree": partial(_rmsnorm, order="tree"),
    "layernorm-tree": partial(_layernorm, order="tree"),
    "softmax-tree": partial(_softmax, order="tree"),
    "rmsnorm-butterfly": partial(_rmsnorm, order="butterfly"),
    "transformer": _transformer,
    "softmax-ragged": lambda trace: trace(SOFTMAX, noise(5, (3, 200)) * 8),
    "layernorm-ragged": lambda trace: trace(
        LAYERNORM, noise(5, (3, 200)), noise(6, 200) + 1, noise(7, 200)
    ),
    "rope-far": lambda trace: trace(ROPE, noise(8, (3, 2, 24)), base=1e6, offset=131000),
    "attention-grouped": lambda trace: trace(
        ATTENTION, noise(9, (3, 6, 24)), noise(10, (7, 2, 24)), noise(11, (7, 2, 24))
    ),
}


_SMALL = ("softmax-ragged", "layernorm-ragged", "rope-far", "attention-grouped")


def rows() -> Iterator[Row]:
    for name, build in _ROWS.items():
        yield Row(Example(name, build, ("soft", "pinned", "native"), small=name in _SMALL))
    name = "rmsnorm-butterfly"
    yield Row(Example(f"{name}-subgroups", _ROWS[name], ("pinned",), name), subgroups=True)
