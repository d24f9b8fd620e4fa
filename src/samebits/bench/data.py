"""Seeded inputs. Guards cost more on some data than on other, so there are several kinds."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BFLOAT16
from samebits.reference.shapes import Shape
from samebits.reference.words import Floats

_CHUNK = 1 << 20


def _padded(x: Floats) -> Floats:
    """The last quarter of the rows are zeros, or of the tokens of (batch, heads, tokens, width)."""
    tokens = np.moveaxis(padded := x.copy(), 2 if x.ndim == 4 else 0, 0)
    tokens[len(tokens) - len(tokens) // 4 :] = 0
    return padded


def _masked(x: Floats) -> Floats:
    """Each row keeps a longer prefix than the last, and is -inf after it, as causal scores are."""
    rows, columns = x.shape
    kept = np.linspace(1, columns, rows)[:, None]
    return np.where(np.arange(columns) < kept, x, np.float32(-np.inf))


def _probabilities(x: Floats) -> Floats:
    """Rows of a peaked softmax: they span the exponents, down to subnormals and zeros."""
    with np.errstate(under="ignore"):
        return np.asarray(np.exp(16 * (x - x.max(axis=-1, keepdims=True))))


def _tiny(x: Floats) -> Floats:
    """Gradients around 2^-40. About one in 200 has a square that is subnormal or less."""
    return np.ldexp(x, (9 * x[..., ::-1] - 40).astype(np.int32))


# Each kind is made from standard normal values.
_KINDS: dict[str, Callable[[Floats], NDArray[Any]]] = {
    "normal": lambda x: x,
    "positive": np.abs,
    "bfloat16": lambda x: (x.view(np.uint32) & 0xFFFF0000).view(np.float32),
    "q16": lambda x: (x * 2**18).astype(np.int32),
    "packed": lambda x: (x.view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16),
    "int8": lambda x: (x.view(np.uint32) >> 4).astype(np.uint8).view(np.int8),
    "gradients": lambda x: x * 2**-30,
    "times-3": lambda x: x * 3,
    "times-16": lambda x: x * 16,
    "relu": lambda x: np.maximum(x, 0),
    "padded": _padded,
    "masked": _masked,
    "probabilities": _probabilities,
    "lowest": lambda x: np.where(x < 0, np.finfo(np.float32).min, np.float32(0)),
    "tiny": _tiny,
    "tiny-squares": lambda x: (_tiny(x).astype(np.float64) ** 2).astype(np.float32),
}


@dataclass(frozen=True)
class Input:
    shape: Shape
    kind: str = "normal"

    def values(self, seed: int) -> NDArray[Any]:
        return _KINDS[self.kind](_normal(math.prod(self.shape), seed).reshape(self.shape))


@lru_cache(6)
def _normal(count: int, seed: int) -> Floats:
    values = np.empty(count, np.float32)

    def fill(start: int) -> None:
        part = values[start : start + _CHUNK]
        np.random.default_rng([seed, start]).standard_normal(dtype=np.float32, out=part)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, count, _CHUNK)))
    return values
