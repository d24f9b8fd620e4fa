"""The blocked product, and the product of bytes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from samebits.arrays.products import matmul, matmul_int8
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, part


def _product(
    *sizes: int, a: str = "normal", b: str = "normal", turned: str = "", stack: int = 1
) -> Callable[[float], Work]:
    """Of M×K×N. A factor that is `turned`, "a" or "b", is the transpose of a row-major array."""
    exact = a == "int8"

    def of(multiply: Callable[..., Any], x: Any, y: Any) -> Any:
        return multiply(x.mT if "a" in turned else x, y.mT if "b" in turned else y)

    def work(fraction: float) -> Work:
        power = 1 / sum(size > 1 for size in sizes)
        m, k, n = (part(size, fraction**power) for size in sizes)
        batch = (stack,) * (stack > 1)
        left, right = (k, m) if "a" in turned else (m, k), (n, k) if "b" in turned else (k, n)
        return Work(
            "matmul_int8" if exact else "matmul",
            "·".join([*map(str, batch), f"{m}³" if m == k == n else f"{m}×{k}×{n}"]),
            m * k * n,
            (Input((*batch, *left), a), Input((*batch, *right), b)),
            ours=partial(of, matmul_int8 if exact else partial(matmul, order="blocked")),
            torch=lambda torch, x, y: of(torch.matmul, x, y),
            numpy=partial(of, lambda x, y: x @ y),
        )

    return work


def rows() -> Iterator[Row]:
    cube = partial(_product, 4096, 4096, 4096)
    for name, work, speed in [
        ("blocked", cube(), 0.72),
        ("blocked-vector", _product(1, 4096, 8192), 0.8),
        ("blocked-deep", _product(64, 200000, 576), 0.5),
        ("matmul-int8", cube(a="int8", b="int8"), 1.6),
    ]:
        yield Row(name, "speed", work, target=1 / speed)
    yield Row("blocked-peaked", "guards", cube(a="probabilities"), target=1 / 0.14)
    for kind in ("relu", "gradients", "tiny"):
        yield Row(f"blocked-{kind}", "guards", cube(a=kind))
    for name, work in [
        ("linear", _product(4096, 768, 3072, turned="b")),
        ("linear-down", _product(4096, 3072, 768, turned="b")),
        ("weight-gradient", _product(768, 4096, 3072, turned="a")),
        ("logits-gradient", _product(1024, 50257, 768)),
        ("heads", _product(128, 64, 128, turned="b", stack=384)),
        *((f"packed-{m}", _product(m, 2048, 16384, b="packed", turned="b")) for m in (1, 32, 1024)),
    ]:
        yield Row(f"blocked-{name}", "others", work)
