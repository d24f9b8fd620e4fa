"""Every operation, under the reference's name for it, with a `Program` as its first argument.

Each returns a tensor in a new buffer, but for `put` and `columns`.
"""

from samebits.kernels.attention import attention
from samebits.kernels.census import census
from samebits.kernels.elementwise import binary, columns, transpose, unary
from samebits.kernels.matmul import matmul, matmul_q16, survey, survey_shape
from samebits.kernels.philox import philox, uniform
from samebits.kernels.rope import rope
from samebits.kernels.rows import layernorm, rmsnorm, softmax
from samebits.kernels.sha256 import sha256_record
from samebits.kernels.sums import sum, sum_record
from samebits.kernels.tables import put, take

__all__ = [
    "add",
    "attention",
    "census",
    "columns",
    "divide",
    "exp",
    "layernorm",
    "matmul",
    "matmul_q16",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "philox",
    "put",
    "rmsnorm",
    "root",
    "rope",
    "sha256_record",
    "sigmoid",
    "softmax",
    "sqrt",
    "subtract",
    "sum",
    "sum_record",
    "survey",
    "survey_shape",
    "swiglu",
    "take",
    "transpose",
    "uniform",
]

add = binary("add")
subtract = binary("subtract")
multiply = binary("multiply")
divide = binary("divide")
maximum = binary("maximum")
minimum = binary("minimum")
swiglu = binary("swiglu")
negative = unary("negative")
exp = unary("exp")
sigmoid = unary("sigmoid")
sqrt = unary("sqrt")
root = unary("root")
