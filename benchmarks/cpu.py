"""Times the compiled CPU beside NumPy and torch, in one run and on the same cores.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/cpu.py [WORD ...]

Those two variables would hold NumPy's BLAS to slower kernels. Words choose the rows that have one
in their name. A time is the least of several calls, taken in turns with the peer's, and includes
allocating the result. It exits 1 if a row misses its target.
"""

import operator
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import samebits as sb
from samebits import cpu
from samebits.cpu import threads

TURNS, CALLS = 4, 3

# Each library's idle threads spin for a while, and would take a core from the other's.
SETTLE_SECONDS = 0.15

PEERS = {"NumPy": np.asarray, "torch": torch.from_numpy}


class Row(NamedTuple):
    name: str
    shapes: list[tuple[int, ...]]
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    peer: str = "torch"
    target: float | None = None


def decode(x: Any, weights: Any) -> Any:
    return x @ weights.T


def attention(q: Any, k: Any, v: Any) -> Any:
    heads = [x.transpose(0, 1)[None] for x in (q, k, v)]
    return functional.scaled_dot_product_attention(*heads, is_causal=len(q) > 1, enable_gqa=True)


def rows() -> Iterator[Row]:
    yield Row("product 1536³", [(1536, 1536)] * 2, operator.matmul, operator.matmul, "NumPy", 0.3)
    blocked = partial(sb.matmul, order="blocked")
    yield Row("blocked product 1536³", [(1536, 1536)] * 2, blocked, operator.matmul, "NumPy", 0.6)
    for count in (1, 8):
        shapes = [(count, 2048), (8192, 2048)]
        yield Row(f"product {count}×2048×8192, by w.T", shapes, decode, decode, "NumPy")
        yield Row(f"linear {count}×2048×8192", shapes, sb.nn.linear, decode, "NumPy")
    x, vector = (2048, 4096), (4096,)
    for name, shapes, ours, theirs in [
        ("add", [x, x], operator.add, operator.add),
        ("multiply", [x, x], operator.mul, operator.mul),
        ("divide", [x, x], operator.truediv, operator.truediv),
        ("exp", [x], sb.exp, torch.exp),
        ("sigmoid", [x], sb.sigmoid, torch.sigmoid),
        ("sqrt", [x], sb.sqrt, torch.sqrt),
        ("softmax", [x], sb.softmax, partial(torch.softmax, dim=-1)),
        ("rmsnorm", [x, vector], sb.rmsnorm, lambda x, w: functional.rms_norm(x, vector, w)),
        (
            "layernorm",
            [x, vector, vector],
            sb.layernorm,
            lambda x, w, b: functional.layer_norm(x, vector, w, b),
        ),
    ]:
        yield Row(f"{name} 2048×4096", shapes, ours, theirs, target=0.5)
    yield Row("exact sum 2048×4096", [x], sb.sum, torch.sum)
    for queries in (1024, 1):
        shapes = [(queries, 32, 64), (1024, 8, 64), (1024, 8, 64)]
        yield Row(f"attention {queries}×1024, 32 heads", shapes, sb.attention, attention)
    for channels, side, groups in ((64, 56, 1), (256, 14, 1), (144, 56, 144)):
        shapes = [(8, channels, side, side), (channels, channels // groups, 3, 3)]
        both = [partial(f, padding=1, groups=groups) for f in (sb.nn.conv, torch.conv2d)]
        yield Row(f"conv 3×3, 8·{channels}·{side}²{', depthwise' * (groups > 1)}", shapes, *both)
    yield Row("add 576", [(576,)] * 2, operator.add, operator.add)


def least_times(*calls: Callable[[], Any]) -> list[float]:
    least = [float("inf")] * len(calls)
    for _ in range(TURNS):
        for at, call in enumerate(calls):
            time.sleep(SETTLE_SECONDS)
            for _ in range(CALLS):
                start = time.perf_counter()
                call()
                least[at] = min(least[at], time.perf_counter() - start)
    return least


def main(words: list[str]) -> None:
    torch.set_num_threads(threads.count())
    print(f"{cpu.description()}, {threads.count()} threads")
    print(f"NumPy {np.__version__}, torch {torch.__version__}")
    print(f"{'work':<34}{'samebits':>12}{'peer':>18}{'speed':>8}{'target':>8}")
    rng, missed = np.random.default_rng(0), False
    for row in rows():
        if words and not any(word in row.name for word in words):
            continue
        values = [rng.random(shape, np.float32) + np.float32(0.5) for shape in row.shapes]
        ours, theirs = least_times(
            partial(row.ours, *[sb.asarray(x, device="cpu") for x in values]),
            partial(row.theirs, *map(PEERS[row.peer], values)),
        )
        target = f"{row.target}×" if row.target else ""
        times = f"{ours * 1e3:9.3f} ms {row.peer}{theirs * 1e3:9.3f} ms"
        print(f"{row.name:<34}{times}{theirs / ours:7.2f}×{target:>8}", flush=True)
        missed |= theirs / ours < (row.target or 0)
    sys.exit(int(missed))


if __name__ == "__main__":
    main(sys.argv[1:])
