"""What is measured, and the target that each measurement is held to."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from samebits.bench.data import Input
from samebits.errors import InputError
from samebits.kernels.kernel import Arithmetic

Group = Literal["speed", "price", "guards", "others"]

_GIB_WORDS = 1 << 28
_KEY = (0x12345678, 0x9ABCDEF0)


@dataclass(frozen=True)
class Work:
    """One call of an operation. `amount` is proportional to the arithmetic that it needs."""

    operation: str
    label: str
    amount: float
    inputs: tuple[Input, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Row:
    """`work` takes the fraction of the full work that is wanted.

    `baseline` is the arithmetic in which the same kernels are timed for comparison. `target` is the
    most that the row may take: as a multiple of the baseline's time in the group `price`, and of
    the time of torch on CUDA in the others.
    """

    name: str
    group: Group
    work: Callable[[float], Work]
    arithmetic: Arithmetic = "auto"
    baseline: Arithmetic | None = None
    target: float | None = None


def _part(size: int, fraction: float) -> int:
    """That fraction of a size, kept a multiple of 16 if it is large, as real sizes are."""
    exact = size * fraction
    return 16 * round(exact / 16) if exact > 64 else max(round(exact), 1)


def _product(
    a: str = "normal", b: str = "normal", side: int = 4096, operation: str = "matmul"
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = _part(side, fraction ** (1 / 3))
        return Work(operation, f"{n}³", n**3, (Input((n, n), a), Input((n, n), b)))

    return work


def _vector_product(fraction: float) -> Work:
    n = _part(8192, fraction)
    return Work("matmul", f"1×4096×{n}", n, (Input((1, 4096)), Input((4096, n))))


def _matrix(
    operation: str,
    *kinds: str,
    rows: int = 8192,
    vectors: int = 0,
    **options: Any,
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = _part(rows, fraction)
        inputs = [Input((n, 4096), kind) for kind in kinds or ["normal"]]
        return Work(operation, f"{n}×4096", n, (*inputs, *[Input((4096,))] * vectors), options)

    return work


def _attention(
    keys: str = "normal", values: str = "normal", tokens: int = 2048, heads: int = 32
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = _part(tokens, math.sqrt(fraction))
        inputs = tuple(Input((n, heads, 64), kind) for kind in (keys, keys, values))
        return Work("attention", f"{n}·{heads}·64", n * (n + 1), inputs)

    return work


def _rope(fraction: float) -> Work:
    n = _part(8192, fraction)
    return Work("rope", f"{n}·32·128", n, (Input((n, 32, 128)),))


def _bytes(count: int) -> str:
    power = (count.bit_length() - 1) // 10
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def _stream(operation: str, most: int = _GIB_WORDS) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        words = 4 * _part(most // 4, fraction)
        made = Work(operation, _bytes(4 * words), words)
        if operation == "philox":
            return replace(made, options={"blocks": words // 4, "key": _KEY})
        if operation == "uniform":
            return replace(made, options={"shape": (words // 4, 4), "key": _KEY})
        return replace(made, inputs=(Input((words,)),))

    return work


def _rows() -> Iterator[Row]:
    for name, work, target in [
        ("matmul", _product(), 1 / 0.5),
        ("matmul-bf16", _product("bfloat16", "bfloat16"), 1 / 0.7),
        ("softmax", _matrix("softmax"), 1.5),
        ("rmsnorm", _matrix("rmsnorm", vectors=1), 1.5),
        ("layernorm", _matrix("layernorm", vectors=2), 1.5),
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
        ("softmax", _matrix("softmax", rows=512), 1.16),
        ("layernorm", _matrix("layernorm", rows=512, vectors=2), 1.24),
        ("attention", _attention(tokens=256, heads=8), 1.28),
        ("rmsnorm", _matrix("rmsnorm", rows=512, vectors=1), 1.53),
    ]:
        yield Row(f"price-{name}", "price", work, "pinned", "native", target)

    for name, work in [
        ("matmul-peaked", _product("probabilities")),
        ("matmul-masked", _product("relu")),
        ("softmax-peaked", _matrix("softmax", "times-16")),
        ("softmax-masked", _matrix("softmax", "masked")),
        ("rmsnorm-masked", _matrix("rmsnorm", "padded", vectors=1)),
        ("layernorm-masked", _matrix("layernorm", "padded", vectors=2)),
        ("attention-peaked", _attention("times-3")),
        ("attention-masked", _attention("padded", "padded")),
    ]:
        yield Row(name, "guards", work, baseline="pinned")

    for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum"):
        yield Row(name, "others", _matrix(name, "normal", "normal"))
    for name, work in [
        ("exp", _matrix("exp")),
        ("sigmoid", _matrix("sigmoid")),
        ("sqrt", _matrix("sqrt", "positive")),
        ("transpose", _matrix("transpose")),
        ("sum-rows", _matrix("sum", axis=1)),
        ("sum-columns", _matrix("sum", axis=0)),
        ("rope", _rope),
        ("matmul-vector", _vector_product),
        ("uniform", _stream("uniform", _GIB_WORDS // 8)),
        ("sha256", _stream("sha256", 1 << 16)),
    ]:
        yield Row(name, "others", work)


ROWS = tuple(_rows())


def select(patterns: Sequence[str]) -> list[Row]:
    """The rows whose name or group fits any of the shell patterns, or all if there are none."""

    def fits(row: Row, pattern: str) -> bool:
        return fnmatchcase(row.name, pattern) or row.group == pattern

    for pattern in patterns:
        if not any(fits(row, pattern) for row in ROWS):
            raise InputError(f"no row or group matches {pattern!r}: `--list` shows them")
    return [row for row in ROWS if not patterns or any(fits(row, p) for p in patterns)]
