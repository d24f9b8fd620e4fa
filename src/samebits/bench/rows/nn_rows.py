"""The softmax, the norms and the pooling of `sb.nn`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from samebits import nn
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, part

_VALUES = 8192 * 4096
_TARGET = 1 / 0.7


def _softmax(x: Any) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def _log_softmax(x: Any) -> Any:
    gap = x - x.max(-1, keepdims=True)
    return gap - np.log(np.exp(gap).sum(-1, keepdims=True))


def _rms_norm(x: Any, weight: Any) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(1e-5)) * weight


# The number of vectors that each takes, and the same work in torch and in NumPy.
_PEERS: dict[str, tuple[int, Callable[..., Any], Callable[..., Any]]] = {
    "softmax": (0, lambda torch, x: torch.softmax(x, -1), _softmax),
    "log_softmax": (0, lambda torch, x: torch.log_softmax(x, -1), _log_softmax),
    "layer_norm": (
        2,
        lambda torch, x, w, b: torch.nn.functional.layer_norm(x, w.shape, w, b),
        lambda x, w, b: _rms_norm(x - x.mean(-1, keepdims=True), w) + b,
    ),
    "rms_norm": (
        1,
        lambda torch, x, w: torch.nn.functional.rms_norm(x, w.shape, w, 1e-5),
        _rms_norm,
    ),
}


def _rows(name: str, width: int = 4096, kind: str = "normal") -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        (vectors, torch, numpy), n = _PEERS[name], part(_VALUES // width, fraction)
        inputs = (Input((n, width), kind), *[Input((width,))] * vectors)
        return Work(f"nn.{name}", f"{n}×{width}", n, inputs, {}, getattr(nn, name), torch, numpy)

    return work


def _max_pool(x: Any) -> Any:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-np.inf)
    taps = [padded[..., i : i + 112 : 2, j : j + 112 : 2] for i in range(3) for j in range(3)]
    return np.maximum.reduce(taps)


def _resnet_pool(fraction: float) -> Work:
    n = part(32 * 64, fraction)
    return Work(
        "nn.max_pool",
        f"{n}·112·112",
        n,
        (Input((1, n, 112, 112), "relu"),),
        ours=lambda x: nn.max_pool(x, 3, 2, 1),
        torch=lambda torch, x: torch.nn.functional.max_pool2d(x, 3, 2, 1),
        numpy=_max_pool,
    )


def _images(name: str, ours: Any, torch: Any, numpy: Any) -> Callable[[float], Work]:
    """A batch of ResNet-50's early features, and two vectors for its channels."""

    def work(fraction: float) -> Work:
        n = part(32 * 56, fraction)
        shape = (32, 256, n // 32, 56) if n >= 32 else (1, 256, n, 56)
        inputs = (Input(shape), Input((256,)), Input((256,), "positive"))
        return Work(name, "·".join(map(str, shape)), n, inputs, {}, ours, torch, numpy)

    return work


def _standardised(x: Any, axes: tuple[int, ...]) -> Any:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


_IMAGE_NORMS = {
    "batch-norm": (
        lambda x, m, v: nn.batch_norm(x, m, v, v, m),
        lambda torch, x, m, v: torch.nn.functional.batch_norm(x, m, v, v, m),
        lambda x, m, v: ((x.T - m[:, None]) * (v / np.sqrt(v + 1e-5))[:, None] + m[:, None]).T,
    ),
    "batch-norm-train": (
        lambda x, b, w: nn.batch_norm(x, *nn.moments(x, (0, 2, 3)), w, b),
        lambda torch, x, b, w: torch.nn.functional.batch_norm(x, None, None, w, b, training=True),
        lambda x, b, w: _standardised(x, (0, 2, 3)) * w[:, None, None] + b[:, None, None],
    ),
    "group-norm": (
        lambda x, b, w: nn.group_norm(x, 32, w, b),
        lambda torch, x, b, w: torch.nn.functional.group_norm(x, 32, w, b),
        lambda x, b, w: (
            _standardised(x.reshape(len(x), 32, -1), (2,)).reshape(x.shape) * w[:, None, None]
            + b[:, None, None]
        ),
    ),
}


def rows() -> Iterator[Row]:
    for name in ("softmax", "layer_norm", "rms_norm"):
        yield Row(f"nn-{name}".replace("_", "-"), "speed", _rows(name), target=_TARGET)
    for name, sides in _IMAGE_NORMS.items():
        yield Row(f"nn-{name}", "speed", _images(f"nn.{name}", *sides), target=_TARGET)
    yield Row("nn-log-softmax", "others", _rows("log_softmax"))
    for name, width in (("softmax", 128), ("softmax", 50257), ("layer_norm", 768)):
        yield Row(f"nn-{name}-{width}".replace("_", "-"), "others", _rows(name, width))
    for name, kind in (
        ("softmax", "masked"),
        ("softmax", "lowest"),
        ("softmax", "times-16"),
        ("layer_norm", "padded"),
        ("layer_norm", "tiny"),
    ):
        yield Row(f"nn-{name}-{kind}".replace("_", "-"), "guards", _rows(name, kind=kind))
    yield Row("nn-max-pool", "others", _resnet_pool)
