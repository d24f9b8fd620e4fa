"""The elementary functions and activations, and the guards on values that networks really hold."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from samebits import nn
from samebits.arrays import elementwise
from samebits.arrays.compiling import compile
from samebits.bench.work import Row, Work, matrix

Sized = Callable[[float], Work]


def _with(work: Sized, **sides: Any) -> Sized:
    return lambda fraction: replace(work(fraction), **sides)


def _function(name: str, *kinds: str) -> Sized:
    return _with(
        matrix(name, *kinds),
        ours=getattr(elementwise, name),
        torch=lambda torch, *x: getattr(torch, name)(*x),
        numpy=getattr(np, name),
    )


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _gelu(approximate: str) -> Sized:
    """NumPy has no erf, so its side is the tanh form."""
    return _with(
        matrix("gelu"),
        ours=lambda x: nn.gelu(x, approximate=approximate),
        torch=lambda torch, x: torch.nn.functional.gelu(x, approximate=approximate),
        numpy=lambda x: x * _sigmoid(1.5957691 * x + 0.071354816 * x * x * x),
    )


def _adamw(sqrt: Any, weight: Any, gradient: Any, mean: Any, square: Any) -> Any:
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * square + 0.001 * (gradient * gradient)
    return weight * 0.99999 - 0.001 * (mean / (sqrt(square) + 1e-8))


def _update(gradients: str, squares: str) -> Sized:
    return _with(
        matrix("adamw", "normal", gradients, gradients, squares),
        ours=compile(lambda *x: _adamw(elementwise.sqrt, *x)),
        torch=lambda torch, *x: _adamw(torch.sqrt, *x),
        numpy=lambda *x: _adamw(np.sqrt, *x),
    )


def rows() -> Iterator[Row]:
    silu = _with(
        matrix("silu"),
        ours=nn.silu,
        torch=lambda torch, x: torch.nn.functional.silu(x),
        numpy=lambda x: x * _sigmoid(x),
    )
    for name, work in [
        ("log", _function("log", "positive")),
        ("tanh", _function("tanh")),
        ("gelu", _gelu("none")),
        ("divide", matrix("divide", "normal", "normal")),
        ("sqrt", matrix("sqrt", "positive")),
    ]:
        yield Row(name, "speed", work, target=1 / 0.7)
    for name, work in [
        ("gelu-tanh", _gelu("tanh")),
        ("silu", silu),
        ("nn-exp", _with(_function("exp"), ours=nn.exp)),
        ("sin", _function("sin")),
        ("pow", _function("pow", "positive", "normal")),
        ("adamw", _update("normal", "positive")),
    ]:
        yield Row(name, "others", work)
    for name, work in [
        ("multiply-relu", matrix("multiply", "relu", "normal")),
        ("add-relu", matrix("add", "relu", "relu")),
        ("add-masked", matrix("add", "normal", "lowest")),
        ("adamw-sparse", _update("relu", "relu")),
        ("adamw-tiny", _update("tiny", "tiny-squares")),
    ]:
        yield Row(name, "guards", work, baseline="pinned")
