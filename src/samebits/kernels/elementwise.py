"""Operations on each value of arrays that broadcast, and the copy that transposes."""

import math
from collections.abc import Callable, Sequence

from samebits.kernels.boxes import View, boxes, ceil_div, row_major
from samebits.kernels.kernel import float_kernel
from samebits.kernels.program import Program, Tensor
from samebits.reference import shapes

# In the order of the constants in `elementwise.wgsl`.
_OPERATIONS = (
    *("copy", "add", "subtract", "multiply", "divide", "maximum", "minimum"),
    *("negative", "sqrt", "root", "exp", "sigmoid", "swiglu"),
)
_AXES = 6
_THREADS = 256


def unary(name: str) -> Callable[[Program, Tensor], Tensor]:
    return lambda program, x: binary(name)(program, x, x)


def binary(name: str) -> Callable[[Program, Tensor, Tensor], Tensor]:
    def operation(program: Program, a: Tensor, b: Tensor) -> Tensor:
        out = program.empty(shapes.broadcast(name, a.shape, b.shape), "f32", name)
        _map(program, name, out, *(_broadcast(x, len(out.shape)) for x in (a, b)))
        return out

    return operation


def transpose(program: Program, x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """The axes in the given order, which by default is reversed."""
    order = range(len(x.shape))[::-1] if axes is None else axes
    out = program.empty([x.shape[axis] for axis in order], x.type, "transpose")
    source = View(x, tuple(row_major(x.shape)[axis] for axis in order))
    _map(program, "copy", out, source, source)
    return out


def columns(program: Program, x: Tensor, start: int, stop: int) -> Tensor:
    """`x[:, start:stop]`, as an operand of other operations. Of one row it is a view, and free."""
    rows, width = x.shape
    if x.start + x.size > program.binding_words:
        raise OverflowError(f"columns are taken only of a matrix that fits one binding: {x.shape}")
    if rows == 1:
        return Tensor(x.buffer, (1, stop - start), x.type, x.start + start)
    out = program.empty((rows, stop - start), x.type, "columns")
    source = View(Tensor(x.buffer, (x.size - start,), x.type, x.start + start), (width, 1))
    _map(program, "copy", out, source, source)
    return out


def _broadcast(x: Tensor, rank: int) -> View:
    shape = (1,) * (rank - len(x.shape)) + x.shape
    return View(x, tuple(s * (n > 1) for n, s in zip(shape, row_major(shape), strict=True)))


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
