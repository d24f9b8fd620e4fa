"""Activations."""

from typing import Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.dtypes import FLOAT32
from samebits.onnx.declaring import operator

operator("HardSwish")(nn.hardswish)
operator("Mish")(nn.mish)
operator("Relu")(nn.relu)
operator("Sigmoid")(nn.sigmoid)
operator("Softplus")(nn.softplus)
operator("Softsign")(nn.softsign)


@operator("Celu")
def celu(x: Array, *, alpha: float = 1.0) -> Array:
    return nn.celu(x, alpha)


@operator("Elu")
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    return nn.elu(x, alpha)


@operator("Selu")
def selu(x: Array, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Array:
    return gamma * nn.elu(x, alpha)


@operator("Gelu")
def gelu(x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Array:
    return nn.gelu(x, approximate=approximate)


@operator("GeGLU")
def geglu(gate: Array, x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Array:
    return nn.gelu(gate, approximate=approximate) * x


@operator("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Array:
    return nn.silu(x) if alpha == 1 else x * nn.sigmoid(alpha * x)


@operator("SwiGLU")
def swiglu(gate: Array, x: Array, *, alpha: float = 1.0) -> Array:
    return swish(gate, alpha=alpha) * x


@operator("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return sb.clip(alpha * x + beta, 0, 1)


@operator("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    return sb.where(x < 0, x * alpha, x)


@operator("PRelu")
def prelu(x: Array, slope: Array) -> Array:
    return sb.where(x < 0, x * slope, x)


@operator("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float = 1.0) -> Array:
    return sb.where(x > alpha, x, 0)


@operator("Shrink")
def shrink(x: Array, *, bias: float = 0.0, lambd: float = 0.5) -> Array:
    y = x.astype(FLOAT32)
    return sb.where(y < -lambd, y + bias, sb.where(y > lambd, y - bias, 0)).astype(x.dtype)
