"""Linear layers."""

from samebits.arrays import array
from samebits.arrays.array import Array, Operand
from samebits.arrays.compiling import remembered
from samebits.arrays.products import stacked
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.ops.products import BLOCKED
from samebits.ops.scalar.arithmetic import add

__all__ = ["linear"]


@remembered
def linear(x: Operand, weight: Operand, bias: Operand | None = None) -> Array:
    """The blocked product of (..., inputs) and the transpose of (outputs, inputs), plus the bias.

    The bias is added last, in one more rounding. float16 and bfloat16 weights stay packed.
    """
    given = [x, weight] if bias is None else [x, weight, bias]
    device = array._meeting(given)
    x, weight, *biases = (array.move(each, device, FLOAT32) for each in given)
    shapes = [each.shape for each in biases]
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:] or set(shapes) - {weight.shape[:1]}:
        raise InputError(
            "linear needs x (..., inputs), a weight (outputs, inputs) and any bias (outputs,), "
            f"not {' and '.join(map(str, [x.shape, weight.shape, *shapes]))}"
        )
    product = stacked(BLOCKED, x, weight.T, FLOAT32)
    return array.apply(add, array.place([product, *biases], FLOAT32)) if biases else product
