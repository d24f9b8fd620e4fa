"""Writes the rows of a table by key. The keys are sorted, so that one invocation owns each row."""

from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

from samebits.dtypes import FLOAT32, UINT32
from samebits.graph.layout import Layout
from samebits.kernels import elementwise, moving, sorting
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.kernel import float_kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.scalar.function import Function, function_of, leaves
from samebits.scalar.values import select

# No table has this row.
NO_ROW = 2**32 - 1

_FOLDS = {"add": 0, "multiply": 1, "minimum": 2, "maximum": 3}

# The most rows that an invocation takes in one dispatch. Each is a little over one loop pass.
BLOCK = 2**14

# A long run is added so many rows at a time, where its values allow.
LONG = 32

# A model writes every layer's cache by the same keys. A program sorts them once, if they last.
_LAST: WeakKeyDictionary[Program, dict[Strided, Strided]] = WeakKeyDictionary()


def scatter(
    program: Program, table: Strided, keys: Strided, rows: Strided, *, combine: str
) -> Tensor:
    """`table` is all of its tensor, which is overwritten."""
    result = table.tensor.reshape(*table.shape)
    if combine == "replace":
        known = _LAST.setdefault(program, {}) if keys.tensor.buffer in program.lasting else {}
        if keys not in known:
            known[keys] = keys if keys.shape == (1,) else _last_of_each(program, keys).whole
        moving.place_rows(program, result, known[keys], rows)
    else:
        order = _order(program, keys)
        ordered = _gathered(program, keys, order), moving.gather(program, rows, order)
        _fold(program, result, *ordered, combine)
    return result


def _order(program: Program, keys: Strided) -> Strided:
    """The places of the keys, by rising key and then by rising place."""
    (count,) = keys.shape
    row = elementwise.row_major(program, keys).reshape(1, count)
    places = sorting.argsort(program, row, False, count)
    return Strided(replace(places, shape=(2 * count,), dtype=UINT32), Layout.of((count,), (2,)))


def _column(x: Strided) -> Strided:
    return Strided(x.tensor, Layout((*x.shape, 1), (*x.layout.strides, 0), x.layout.offset))


def _gathered(program: Program, keys: Strided, order: Strided) -> Tensor:
    return moving.gather(program, _column(keys), order).reshape(*keys.shape)


def _last_of_each(program: Program, keys: Strided) -> Tensor:
    """The keys, with `NO_ROW` for each that comes again later."""
    order = _order(program, keys)
    ordered = _gathered(program, keys, order).whole
    these, following, places = (
        Strided(x.tensor, x.layout.sliced(0, part))
        for x, part in ((ordered, slice(-1)), (ordered, slice(1, None)), (order, slice(-1)))
    )
    (kept,) = elementwise.each(program, _unless_equal(), these.shape, [these, following])
    last = elementwise.copied(program, keys)
    moving.place_rows(program, last.reshape(last.size, 1), places, _column(kept.whole))
    return last


@cache
def _unless_equal() -> Function:
    key, following = leaves("input", [UINT32] * 2)
    return function_of("last", [UINT32] * 2, [select(key == following, NO_ROW, key)])  # type: ignore[arg-type]


def _fold(program: Program, table: Tensor, keys: Tensor, rows: Tensor, combine: str) -> None:
    codes = {name.upper(): code for name, code in _FOLDS.items()}
    folder = float_kernel(program.arithmetic, "movement/fold.wgsl", BLOCK=BLOCK, LONG=LONG, **codes)
    words = table.dtype.itemsize // 4
    shape, stride = (table.shape[0], keys.size, table.shape[1]), table.shape[1] * words
    views = {
        "keys": View(keys, (0, 1, 0)),
        "rows": View(replace(rows, shape=(rows.words,), dtype=UINT32), (0, stride, words), words),
        "table": View(
            replace(table, shape=(table.words,), dtype=UINT32), (stride, 0, words), words
        ),
    }
    threads = MAX_WORKGROUPS * folder.threads
    most = shape[0], max(threads // shape[2], 1), threads
    for box in boxes(program, shape, most, list(views.values())):
        bound_rows, count, columns = box.extents
        for turn in range(ceil_div(count, BLOCK)):
            spacing = BLOCK if turn else 1
            program.launch(
                folder,
                [ceil_div((ceil_div(count, spacing) - turn) * columns, folder.threads)],
                count=count,
                spacing=spacing,
                round=turn,
                columns=columns,
                words=words,
                stride=stride % 2**32,
                combine=_FOLDS[combine],
                is_float=table.dtype == FLOAT32,
                bias=(table.dtype != UINT32) << 31,
                first_row=box.starts[0],
                bound_rows=bound_rows,
                **{name: box.window(view) for name, view in views.items()},
            )
