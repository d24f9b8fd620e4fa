"""Recurrent layers, written out step by step.

A gate is `(x·Wᵀ + Wb) + (h·Rᵀ + Rb)`, and then any peephole. The first part is one product for all
the steps.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.errors import InputError
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import Flag, operator
from samebits.onnx.operators import activations as named

Direction = Literal["forward", "reverse", "bidirectional"]
Activation = Callable[[Array], Array]

# From the direction's number, the input's part of the gates, and the states.
Cell = Callable[..., Sequence[Array]]

# Each takes the next of the alphas, and then of the betas, if it names them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "relu": (nn.relu, ()),
    "tanh": (sb.tanh, ()),
    "sigmoid": (nn.sigmoid, ()),
    "softsign": (nn.softsign, ()),
    "softplus": (nn.softplus, ()),
    "elu": (named.elu, ("alpha",)),
    "leakyrelu": (named.leaky_relu, ("alpha",)),
    "thresholdedrelu": (named.thresholded_relu, ("alpha",)),
    "hardsigmoid": (named.hard_sigmoid, ("alpha", "beta")),
    "affine": (lambda x, alpha=1.0, beta=0.0: alpha * x + beta, ("alpha", "beta")),
    "scaledtanh": (lambda x, alpha=1.0, beta=1.0: alpha * sb.tanh(beta * x), ("alpha", "beta")),
}

# What one step counts for, against the limit of nodes.
_NODES_A_STEP = 16


def _functions(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> Iterator[Activation]:
    left = {"alpha": list(alphas), "beta": list(betas)}
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise InputError(f"there is no activation {name!r}")
        function, takes = _ACTIVATIONS[name.lower()]
        yield partial(function, **{each: left[each].pop(0) for each in takes if left[each]})


def _clipped(x: Array, bound: float | None) -> Array:
    return x if bound is None else sb.clip(x, -bound, bound)


def _affine(x: Array, w: Array, bias: Array | None, way: int, rows: Any = slice(None)) -> Array:
    return nn.linear(x, w[way, rows], None if bias is None else bias[way, rows])


def _biases(bias: Array | None) -> Sequence[Array | None]:
    return [None, None] if bias is None else sb.split(bias, 2, -1)


def _unrolled(
    cell: Cell,
    x: Array,
    w: Array,
    bias: Array | None,
    lengths: Array | None,
    initial: Sequence[Array | None],
    width: int,
    direction: Direction,
    layout: Flag,
    run: Run,
) -> tuple[Array, ...]:
    """Past a sequence's length its states stand still, and its output is 0."""
    ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[direction]
    x = sb.moveaxis(x, layout, 0)
    (steps, batch, _), outputs, finals = x.shape, [], []
    if len(w) != len(ways):
        raise InputError(f"its direction is {direction}, but it has weights for {len(w)}")
    run.count_nodes(_NODES_A_STEP * steps * len(ways))
    for way, order in enumerate(ways):
        states: Sequence[Array] = [
            sb.zeros((batch, width)) if each is None else sb.moveaxis(each, layout, 0)[way]
            for each in initial
        ]
        gates, seen = _affine(x, w, bias, way), []
        for step in range(steps)[::order]:
            made = cell(way, gates[step], *states)
            if lengths is None:
                states, output = made, made[0]
            else:
                going = lengths[:, None] > step
                states = [sb.where(going, new, old) for new, old in zip(made, states, strict=True)]
                output = sb.where(going, made[0], 0)
            seen.append(output)
        outputs.append(sb.stack(seen[::order]) if seen else sb.zeros((0, batch, width)))
        finals.append(states)
    y = sb.stack(outputs, axis=1)
    last = [sb.stack(each, axis=layout) for each in zip(*finals, strict=True)]
    return sb.moveaxis(y, 2, 0) if layout else y, *last


@operator("RNN")
def rnn(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    *,
    activations: tuple[str, ...] = ("Tanh", "Tanh"),
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    layout: Flag = 0,
    run: Run,
) -> tuple[Array, ...]:
    functions = list(_functions(activations, activation_alpha, activation_beta))
    w_bias, r_bias = _biases(bias)

    def cell(way: int, given: Array, h: Array) -> Sequence[Array]:
        return [functions[way](_clipped(given + _affine(h, r, r_bias, way), clip))]

    return _unrolled(cell, x, w, w_bias, lengths, [hidden], r.shape[2], direction, layout, run)


@operator("GRU")
def gru(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    *,
    activations: tuple[str, ...] = ("Sigmoid", "Tanh") * 2,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    layout: Flag = 0,
    linear_before_reset: Flag = 0,
    run: Run,
) -> tuple[Array, ...]:
    functions = list(_functions(activations, activation_alpha, activation_beta))
    (w_bias, r_bias), width = _biases(bias), r.shape[2]
    gates, rest = slice(2 * width), slice(2 * width, None)

    def cell(way: int, given: Array, h: Array) -> Sequence[Array]:
        f, g = functions[2 * way :][:2]
        both = f(_clipped(given[:, gates] + _affine(h, r, r_bias, way, gates), clip))
        update, reset = sb.split(both, 2, -1)
        if linear_before_reset:
            own = reset * _affine(h, r, r_bias, way, rest)
        else:
            own = _affine(reset * h, r, r_bias, way, rest)
        return [(1 - update) * g(_clipped(given[:, rest] + own, clip)) + update * h]

    return _unrolled(cell, x, w, w_bias, lengths, [hidden], width, direction, layout, run)


@operator("LSTM")
def lstm(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    memory: Array | None = None,
    peepholes: Array | None = None,
    *,
    activations: tuple[str, ...] = ("Sigmoid", "Tanh", "Tanh") * 2,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    layout: Flag = 0,
    input_forget: Flag = 0,
    run: Run,
) -> tuple[Array, ...]:
    functions = list(_functions(activations, activation_alpha, activation_beta))
    (w_bias, r_bias), initial = _biases(bias), [hidden, memory]

    def cell(way: int, given: Array, h: Array, c: Array) -> Sequence[Array]:
        f, g, last = functions[3 * way :][:3]
        parts = [sb.split(each, 4, -1) for each in (given, _affine(h, r, r_bias, way))]
        sums = [a + b for a, b in zip(*parts, strict=True)]

        def gate(number: int, c: Array) -> Array:
            if peepholes is None:
                return f(_clipped(sums[number], clip))
            return f(_clipped(sums[number] + sb.split(peepholes[way], 3)[number] * c, clip))

        admitted = gate(0, c)
        c = (1 - admitted if input_forget else gate(2, c)) * c + admitted * g(
            _clipped(sums[3], clip)
        )
        return gate(1, c) * last(c), c

    return _unrolled(cell, x, w, w_bias, lengths, initial, r.shape[2], direction, layout, run)
