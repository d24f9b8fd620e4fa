"""Counts what a kernel has written, so that a count comes from the work and not from a constant."""

from samebits.dtypes import UINT32
from samebits.kernels.kernel import kernel
from samebits.kernels.program import Program, Tensor


def count_written(program: Program, x: Tensor) -> Tensor:
    """One word: how many of `x`'s rows no longer hold the sentinel anywhere."""
    count = program.empty((1,), UINT32, "count_written")
    items, words_each = x.shape
    counter = kernel("integer/count_written.wgsl")
    program.launch(counter, [1], items=items, words_each=words_each, x=x, count=count)
    return count
