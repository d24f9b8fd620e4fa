"""The two papers' operations."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from samebits.bench.data import Input
from samebits.bench.work import Row, Work, matrix, part
from samebits.graph.tracing import COPY

_GIB_WORDS = 1 << 28
_KEY = (0x12345678, 0x9ABCDEF0)


def _product(
    a: str = "normal", b: str = "normal", side: int = 4096, operation: str = "matmul"
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = part(side, fraction ** (1 / 3))
        return Work(operation, f"{n}³", n**3, (Input((n, n), a), Input((n, n), b)))

    return work


def _vector_product(fraction: float) -> Work:
    n = part(8192, fraction)
    return Work("matmul", f"1×4096×{n}", n, (Input((1, 4096)), Input((4096, n))))


def _attention(
    keys: str = "normal", values: str = "normal", tokens: int = 2048, heads: int = 32
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = part(tokens, math.sqrt(fraction))
        inputs = tuple(Input((n, heads, 64), kind) for kind in (keys, keys, values))
        return Work("attention", f"{n}·{heads}·64", n * (n + 1), inputs)

    return work


def _transpose(fraction: float) -> Work:
    """A view is free, so it is timed with the copy that makes it row-major."""
    return replace(matrix("transpose")(fraction), ours=lambda x: x.T._apply(COPY))


def _rope(fraction: float) -> Work:
    n = part(8192, fraction)
    return Work("rope", f"{n}·32·128", n, (Input((n, 32, 128)),))


def _bytes(count: int) -> str:
    power = (count.bit_length() - 1) // 10
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def _stream(operation: str, most: int = _GIB_WORDS) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        words = 4 * part(most // 4, fraction)
        made = Work(operation, _bytes(4 * words), words)
        if operation == "philox":
            return replace(made, options={"blocks": words // 4, "key": _KEY})
        if operation == "uniform":
            return replace(made, options={"shape": (words // 4, 4), "key": _KEY})
        return replace(made, inputs=(Input((words,)),))

    return work


def rows() -> Iterator[Row]:
    for name, work, target in [
        ("matmul", _product(), 1 / 0.5),
        ("matmul-bf16", _product("bfloat16", "bfloat16"), 1 / 0.7),
        ("softmax", matrix("softmax"), 1.5),
        ("rmsnorm", matrix("rmsnorm", vectors=1), 1.5),
        ("layernorm", matrix("layernorm", vectors=2), 1.5),
        ("attention", _attention(), 3),
    ]:
        yield Row(name, "speed", work, baseline="pinned", target=target)
    yield Row("sum", "speed", _stream("sum"), target=2)
    yield Row("philox", "speed", _stream("philox"), target=1.2)
    yield Row("matmul-q16", "speed", _product("q16", "q16", 4096, "matmul_q16"), target=1 / 0.15)
    yield Row("matmul-soft", "speed", _product(), arithmetic="soft", target=1 / 0.012)

    # One Digest's Table 4. Like it, these take the quicker order of summation.
    for name, work, target in [
        ("matmul", _product(side=512), 1.15),
        ("softmax", matrix("softmax", rows=512), 1.16),
        ("layernorm", matrix("layernorm", rows=512, vectors=2), 1.24),
        ("attention", _attention(tokens=256, heads=8), 1.28),
        ("rmsnorm", matrix("rmsnorm", rows=512, vectors=1), 1.53),
    ]:
        yield Row(f"price-{name}", "price", work, "pinned", "native", target)

    for name, work in [
        ("matmul-peaked", _product("probabilities")),
        ("matmul-masked", _product("relu")),
        ("softmax-peaked", matrix("softmax", "times-16")),
        ("softmax-masked", matrix("softmax", "masked")),
        ("rmsnorm-masked", matrix("rmsnorm", "padded", vectors=1)),
        ("layernorm-masked", matrix("layernorm", "padded", vectors=2)),
        ("attention-peaked", _attention("times-3")),
        ("attention-masked", _attention("padded", "padded")),
    ]:
        yield Row(name, "guards", work, baseline="pinned")

    for name in ("add", "subtract", "multiply", "maximum", "minimum"):
        yield Row(name, "others", matrix(name, "normal", "normal"))
    for name, work in [
        ("exp", matrix("exp")),
        ("sigmoid", matrix("sigmoid")),
        ("transpose", _transpose),
        ("sum-rows", matrix("sum", axis=1)),
        ("sum-columns", matrix("sum", axis=0)),
        ("rope", _rope),
        ("matmul-vector", _vector_product),
        ("uniform", _stream("uniform", _GIB_WORDS // 8)),
        ("sha256", _stream("sha256", 1 << 16)),
    ]:
        yield Row(name, "others", work)
