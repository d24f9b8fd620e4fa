"""The activations that are plain array code. docs/accuracy.md has their errors."""

from samebits.arrays.array import Array, Operand, place
from samebits.arrays.elementwise import abs, expm1, maximum, minimum, tanh, where
from samebits.dtypes import FLOAT32
from samebits.nn.activations import softplus

__all__ = [
    "celu",
    "elu",
    "hardsigmoid",
    "hardswish",
    "leaky_relu",
    "log_sigmoid",
    "mish",
    "relu",
    "relu6",
    "selu",
    "softsign",
]


def _floats(x: Operand) -> Array:
    return place([x], FLOAT32)[0]


def relu(x: Operand) -> Array:
    """`maximum(x, 0)`."""
    return maximum(x, 0)


def relu6(x: Operand) -> Array:
    """`relu(x)`, and at most 6."""
    return minimum(relu(x), 6)


def leaky_relu(x: Operand, negative_slope: Operand = 0.01) -> Array:
    """x above 0, and otherwise `x * negative_slope`. With an array of slopes, this is PReLU."""
    x, slope = place([x, negative_slope], FLOAT32)
    return where(x > 0, x, x * slope)


def elu(x: Operand, alpha: float = 1.0) -> Array:
    """x above 0, and otherwise `alpha * expm1(x)`."""
    x = _floats(x)
    return where(x > 0, x, alpha * expm1(x))


def celu(x: Operand, alpha: float = 1.0) -> Array:
    """x above 0, and otherwise `alpha * expm1(x / alpha)`."""
    x = _floats(x)
    return where(x > 0, x, alpha * expm1(x / alpha))


def selu(x: Operand) -> Array:
    """`elu`, with the two factors that keep a mean of 0 and a variance of 1."""
    x = _floats(x)
    return where(x > 0, 1.0507009873554805 * x, 1.7580993408473768 * expm1(x))


def log_sigmoid(x: Operand) -> Array:
    """`-softplus(-x)`."""
    return -softplus(-_floats(x))


def hardsigmoid(x: Operand) -> Array:
    """`relu6(x + 3) / 6`."""
    return relu6(_floats(x) + 3) / 6


def hardswish(x: Operand) -> Array:
    """`x * hardsigmoid(x)`, and -0 from -3 down."""
    x = _floats(x)
    return maximum(x, -3) * hardsigmoid(x)


def mish(x: Operand) -> Array:
    """`x * tanh(softplus(x))`, and -0 from -104 down."""
    x = _floats(x)
    return maximum(x, -104) * tanh(softplus(x))


def softsign(x: Operand) -> Array:
    """`x / (1 + abs(x))`, and ±1 at the infinities."""
    x = minimum(maximum(_floats(x), -(2.0**26)), 2.0**26)
    return x / (1 + abs(x))
