# Written by `make repin`, from the declarations.
from samebits.arrays.array import Array, Operand

def exp(x: Operand) -> Array: ...
