"""Reads and writes the rows of a table by index: embeddings, and a key-value cache."""

import math

from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor
from samebits.reference import shapes


def take(program: Program, table: Tensor, indices: Tensor) -> Tensor:
    """The rows of `table` that `indices` name. Each index must be one of the table's."""
    rows = program.empty(shapes.take(table.shape, indices.shape), table.dtype, "take")
    _move(program, table, indices, rows, into_table=False)
    return rows


def put(program: Program, table: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    """Writes `rows` into `table`, at indices that all differ. One past its end writes nothing."""
    _move(program, table, indices, rows, into_table=True)
    return table


def _move(program: Program, table: Tensor, indices: Tensor, rows: Tensor, into_table: bool) -> None:
    if not rows.size or not table.size:
        return
    mover = kernel("integer/move_rows.wgsl")
    width = math.prod(table.shape[1:])
    words = MAX_WORKGROUPS * mover.threads
    views = [View(table, (width, 0, 1)), View(rows, (0, width, 1)), View(indices, (0, 1, 0))]
    shape = (table.shape[0], indices.size, width)
    for box in boxes(program, shape, (shape[0], max(words // width, 1), words), views):
        table_rows, count, columns = box.extents
        source, destination = views[1::-1] if into_table else views[:2]
        program.launch(
            mover,
            [ceil_div(count * columns, mover.threads)],
            count=count,
            width=columns,
            stride=width,
            first_row=box.starts[0],
            table_rows=table_rows,
            into_table=into_table,
            indices=box.window(views[2]),
            source=box.window(source),
            destination=box.window(destination),
        )
