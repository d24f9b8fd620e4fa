"""One Digest's thirteen probe rows, and four ragged rows whose shapes are less forgiving."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from samebits.kernels.kernel import Arithmetic
from samebits.reference import inputs
from samebits.reference.words import Floats
from samebits.suite.builtin.twin import Operand, Row, Twin, Value

_ARITHMETICS: tuple[Arithmetic, ...] = ("soft", "pinned", "native")

noise, weights = cache(inputs.noise), cache(inputs.weights)


def _x() -> Floats:
    return noise(1, (12, 64))


def _heads(twin: Twin, x: Operand, matrix: Floats) -> Value:
    return twin("matmul", x, matrix).reshape(12, 4, 16)


def _product(twin: Twin) -> Value:
    return twin("matmul", _x(), noise(2, (64, 64)))


def _rmsnorm(twin: Twin, order: str = "chain") -> Value:
    return twin("rmsnorm", _x(), noise(3, 64) + 1, order=order)


def _layernorm(twin: Twin, order: str = "chain") -> Value:
    return twin("layernorm", _x(), noise(3, 64) + 1, noise(4, 64), order=order)


def _softmax(twin: Twin, order: str = "chain") -> Value:
    return twin("softmax", _x(), order=order)


def _attention(twin: Twin) -> Value:
    m = _product(twin).reshape(12, 4, 16)
    return twin("attention", m, _heads(twin, _rmsnorm(twin), noise(2, (64, 64))), m)


def _transformer(twin: Twin) -> Value:
    def norm(x: Value, n: int) -> Value:
        return twin("rmsnorm", x, weights(n, 64) + 1, order="chain")

    x = twin("take", weights(100, (32, 64)), (7 * np.arange(12, dtype=np.uint32) + 1) % 32)
    for n in (10, 20, 30):
        h = norm(x, n + 1)
        q, k, v = (_heads(twin, h, weights(n + i, (64, 64))) for i in (3, 4, 5))
        mixed = twin("attention", twin("rope", q), twin("rope", k), v).reshape(12, 64)
        x = twin("add", x, twin("matmul", mixed, weights(n + 6, (64, 64))))
        h = norm(x, n + 2)
        gate, up = (twin("matmul", h, weights(n + i, (64, 128))) for i in (7, 8))
        x = twin("add", x, twin("matmul", twin("swiglu", gate, up), weights(n + 9, (128, 64))))
    return twin("matmul", norm(x, 200), weights(300, (64, 32)))


_ROWS: dict[str, Callable[[Twin], Value]] = {
    "matmul": _product,
    "rmsnorm": _rmsnorm,
    "layernorm": _layernorm,
    "softmax": _softmax,
    "sqrt": lambda twin: twin("root", twin("add", twin("multiply", _x(), _x()), 0.25)),
    "sigmoid": lambda twin: twin("sigmoid", _x()),
    "rope": lambda twin: twin("rope", _product(twin).reshape(12, 4, 16)),
    "attention": _attention,
    "rmsnorm-tree": partial(_rmsnorm, order="tree"),
    "layernorm-tree": partial(_layernorm, order="tree"),
    "softmax-tree": partial(_softmax, order="tree"),
    "rmsnorm-butterfly": partial(_rmsnorm, order="butterfly"),
    "transformer": _transformer,
    "softmax-ragged": lambda twin: twin("softmax", noise(5, (3, 200)) * 8),
    "layernorm-ragged": lambda twin: twin(
        "layernorm", noise(5, (3, 200)), noise(6, 200) + 1, noise(7, 200)
    ),
    "rope-far": lambda twin: twin("rope", noise(8, (3, 2, 24)), base=1e6, offset=131000),
    "attention-grouped": lambda twin: twin(
        "attention", noise(9, (3, 6, 24)), noise(10, (7, 2, 24)), noise(11, (7, 2, 24))
    ),
}


def published_rows() -> Iterator[Row]:
    for name, compute in _ROWS.items():
        yield Row(name, compute, _ARITHMETICS)
    butterfly = "rmsnorm-butterfly"
    yield Row(f"{butterfly}-subgroups", _ROWS[butterfly], ("pinned",), butterfly, subgroups=True)
