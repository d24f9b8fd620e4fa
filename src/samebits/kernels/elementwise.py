"""Operations on each value of arrays that broadcast, and the copy that transposes."""

import math
from collections.abc import Sequence

from samebits.kernels.boxes import View, boxes, ceil_div, row_major
from samebits.kernels.kernel import float_kernel
from samebits.kernels.program import Program, Strided, Tensor

# In the order of the constants in `elementwise.wgsl`.
_OPERATIONS = (
    *("copy", "add", "subtract", "multiply", "divide", "maximum", "minimum"),
    *("negative", "sqrt", "root", "exp", "sigmoid", "swiglu"),
)
_AXES = 6
_THREADS = 256


def each(
    program: Program, name: str, shape: tuple[int, ...], operands: Sequence[Strided]
) -> Tensor:
    """One of the kernel's operations. A copy is named for the kind of view that it reads."""
    views = [View.of(x, x.layout.broadcast(shape).strides) for x in operands]
    role = name if name != "copy" else "columns" if views[0].strides[-1:] == (1,) else "transpose"
    out = program.empty(shape, operands[0].tensor.dtype, role)
    _map(program, name, out, views[0], views[-1])
    return out


def dense(program: Program, x: Strided) -> Tensor:
    """The view as a tensor of its own, which takes a copy only if it is not one run of words."""
    if x.layout.is_dense:
        return Tensor(x.tensor.buffer, x.shape, x.tensor.dtype, x.tensor.start + x.layout.offset)
    return each(program, "copy", x.shape, [x])


def _merged(shape: Sequence[int], views: Sequence[View]) -> tuple[list[int], list[View]]:
    """The same walk over the fewest axes."""
    axes: list[tuple[int, list[int]]] = []
    for axis, extent in enumerate(shape):
        strides = [view.strides[axis] for view in views]
        if axes and axes[-1][1] == [extent * stride for stride in strides]:
            axes[-1] = (axes[-1][0] * extent, strides)
        elif extent > 1:
            axes.append((extent, strides))
    axes = axes or [(1, [1] * len(views))]
    merged = [View(v.tensor, tuple(strides[i] for _, strides in axes)) for i, v in enumerate(views)]
    return [extent for extent, _ in axes], merged


def _map(program: Program, name: str, out: Tensor, a: View, b: View) -> None:
    if not out.size:
        return
    kernel = float_kernel(
        program.arithmetic, "float/elementwise.wgsl", AXES=_AXES, THREADS=_THREADS
    )
    shape, views = _merged(out.shape, [a, b, View(out, row_major(out.shape))])
    most = [1] * (len(shape) - _AXES) + shape[-_AXES:]
    for box in boxes(program, shape, most, views):
        axes = list(zip(*(view.strides for view in views), box.extents, strict=True))[::-1][:_AXES]
        count = math.prod(box.extents)
        program.launch(
            kernel,
            [ceil_div(count, 4 * _THREADS)],
            axes=[word for axis in axes for word in axis] + [0] * 4 * (_AXES - len(axes)),
            rank=len(axes),
            count=count,
            operation=_OPERATIONS.index(name),
            a=box.window(views[0]),
            b=box.window(views[1]),
            out=box.window(views[2]),
        )


def forwards(program: Program, x: Strided) -> Strided:
    return x
