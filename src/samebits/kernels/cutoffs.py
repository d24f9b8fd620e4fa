"""A cutoff, by a workgroup for each row."""

from samebits.dtypes import UINT32
from samebits.kernels.boxes import View, boxes
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor


def cutoff(program: Program, weights: Tensor, enough: Tensor, *, counted: bool) -> Tensor:
    rows, width = weights.shape
    out = program.empty((rows,), UINT32, "cutoff")
    views = {
        "weights": View(weights, (width,), width),
        "enough": View(Tensor(enough.buffer, (enough.words,), UINT32, enough.start), (2,), 2),
        "out": View(out, (1,)),
    }
    # However narrow the program's bindings are, one must hold a row.
    limits = Program(binding_words=max(program.binding_words, 2 * width + 128))
    for box in boxes(limits, (rows,), (MAX_WORKGROUPS,), list(views.values())):
        windows = {name: box.window(view) for name, view in views.items()}
        cut = kernel("integer/cutoff.wgsl")
        program.launch(cut, box.extents, width=width, counted=counted, **windows)
    return out
