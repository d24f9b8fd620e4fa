"""Functions of each element."""

import math
from collections.abc import Callable
from typing import Any

import torch

from samebits import nn
from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import BOOL, FLOAT32
from samebits.torch import faults
from samebits.torch.operators.declaring import Own, composite, pointwise
from samebits.torch.storage import Tensor
from samebits.torch.tracing import number, read, tensor

_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp2
expm1 floor hypot log log10 log1p log2 logaddexp maximum minimum reciprocal rsqrt sin sinh
sqrt tan tanh trunc"""
for _name in _SAME_NAME.split():
    pointwise(_name)(getattr(sb, _name))
for _name in ("exp", "sigmoid", "silu", "gelu"):
    pointwise(_name)(getattr(nn, _name))
for _name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
    pointwise(_name, bits=True)(getattr(sb, _name))
for _name in ("isinf", "isnan"):
    pointwise(_name, compares=True)(getattr(sb, _name))

pointwise("mul")(sb.multiply)
pointwise("neg")(sb.negative)
pointwise("bitwise_not", bits=True)(sb.bitwise_invert)
pointwise("bitwise_left_shift __lshift__")(sb.bitwise_left_shift)
pointwise("bitwise_right_shift __rshift__")(sb.bitwise_right_shift)
pointwise("eq", compares=True)(sb.equal)
pointwise("ne", compares=True)(sb.not_equal)
pointwise("lt", compares=True)(sb.less)
pointwise("le", compares=True)(sb.less_equal)
pointwise("gt", compares=True)(sb.greater)
pointwise("ge", compares=True)(sb.greater_equal)


# These give a float to `number`, and otherwise only ask whether it is 1.
SCALING = ("add", "sub", "mul", "div", "addcmul", "addcdiv")


def scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * number(factor, x.dtype)


@pointwise("add")
def _add(a: Array, b: Array, alpha: float = 1) -> Array:
    return a + scaled(b, alpha)


@pointwise("sub")
def _sub(a: Array, b: Array, alpha: float = 1) -> Array:
    return a - scaled(b, alpha)


@pointwise("addcmul")
def _addcmul(x: Array, a: Array, b: Array, value: float = 1) -> Array:
    return x + scaled(a, value) * b


@pointwise("addcdiv")
def _addcdiv(x: Array, a: Array, b: Array, value: float = 1) -> Array:
    return x + scaled(a, value) / b


@pointwise("lerp")
def _lerp(start: Array, end: Array, weight: Any) -> Array:
    """From the nearer end, so that both ends are exact."""
    share = weight if isinstance(weight, Array) else number(weight, FLOAT32)
    early, late = start + share * (end - start), end - (end - start) * (1 - share)
    if isinstance(weight, Array):
        return sb.where(abs(weight) < 0.5, early, late)
    return early if abs(weight) < 0.5 else late


def _dividing(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def divide(a: Array, b: Array) -> Array:
        if b.dtype != FLOAT32 and a.size:
            faults.refuse("division", sb.equal(b, 0))
        return function(a, b)

    return divide


_ROUNDINGS = {None: sb.divide, "floor": sb.floor_divide, "trunc": sb.trunc_divide}

pointwise("floor_divide")(_dividing(sb.floor_divide))
pointwise("remainder")(_dividing(sb.remainder))
pointwise("fmod")(_dividing(sb.fmod))


@pointwise("div")
def _div(a: Array, b: Array, rounding_mode: str | None = None) -> Array:
    return _dividing(_ROUNDINGS[rounding_mode])(a, b)


_POWERS: dict[float, Callable[[Array], Array]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: sb.sqrt,
    -0.5: sb.rsqrt,
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


@pointwise("pow")
def _pow(x: Array, exponent: Any) -> Array:
    if isinstance(exponent, Array):
        return x**exponent
    if x.dtype != FLOAT32 and exponent < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")
    return _POWERS[exponent](x) if exponent in _POWERS else x ** number(exponent, x.dtype)


@pointwise("round")
def _round(x: Array, decimals: int = 0) -> Array:
    if not decimals:
        return sb.round(x)
    scale = number(float(10 ** min(abs(decimals), 39)), FLOAT32)
    return sb.round(x * scale) / scale if decimals > 0 else sb.round(x / scale) * scale


@composite("nextafter")
def _nextafter(x: Tensor, toward: Tensor) -> Any:
    if torch.result_type(x, toward) != torch.float32:
        raise NotImplementedError("samebits has no aten::nextafter but for float32")
    return tensor(sb.nextafter(*(cast(read(each), FLOAT32) for each in (x, toward))))


@pointwise("sign sgn")
def _sign(x: Array) -> Array:
    return sb.where(sb.isnan(x), 0, sb.sign(x))


@pointwise("signbit", compares=True)
def _signbit(x: Array) -> Array:
    return sb.signbit(x) if x.dtype == FLOAT32 else cast(x, FLOAT32) < 0


@pointwise("logical_not")
def _not(x: Own) -> Array:
    return sb.logical_not(cast(x, BOOL))


def _logical(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def on_truths(a: Own, b: Own) -> Array:
        return function(cast(a, BOOL), cast(b, BOOL))

    return on_truths


for _name in ("logical_and", "logical_or", "logical_xor"):
    pointwise(_name)(_logical(getattr(sb, _name)))


@pointwise("where", bits=True)
def _where(condition: Own, a: Array, b: Array) -> Array:
    return sb.where(cast(condition, BOOL), a, b)


@pointwise("masked_fill", bits=True)
def _masked_fill(x: Array, mask: Own, value: Array) -> Array:
    return sb.where(mask, value, x)


@pointwise("clamp hardtanh")
def _clamp(x: Array, least: Array | None = None, most: Array | None = None) -> Array:
    return sb.clip(x, least, most)


pointwise("clamp_min")(sb.maximum)
pointwise("clamp_max")(sb.minimum)
pointwise("fmax")(lambda a, b: sb.where(sb.isnan(b) | (a > b), a, b))
pointwise("fmin")(lambda a, b: sb.where(sb.isnan(b) | (a < b), a, b))
pointwise("relu")(lambda x: sb.maximum(x, 0))
pointwise("threshold_backward")(lambda grad, x, edge: sb.where(x <= edge, 0, grad))
pointwise("hardshrink_backward softshrink_backward")(
    lambda grad, x, edge: sb.where(abs(x) <= edge, 0, grad)
)
pointwise("angle")(lambda x: sb.where(sb.isnan(x), x, sb.where(x < 0, math.pi, 0.0)))
pointwise("tanh_backward")(lambda grad, y: grad * (1 - y * y))
pointwise("sigmoid_backward")(lambda grad, y: grad * (1 - y) * y)


@pointwise("silu_backward")
def _silu_backward(grad: Array, x: Array) -> Array:
    gate = nn.sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


@pointwise("gelu_backward")
def _gelu_backward(grad: Array, x: Array, approximate: str = "none") -> Array:
    if approximate == "none":
        density = nn.exp(x * x * -0.5) * (1 / math.sqrt(math.tau))
        return grad * (0.5 * sb.erfc(x * -math.sqrt(0.5)) + x * density)
    scale, square = math.sqrt(2 / math.pi), x * x
    tanh = sb.tanh(scale * (x + 0.044715 * square * x))
    slope = scale * (1 + 3 * 0.044715 * square)
    return grad * (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * slope)
