"""A stable merge sort of rows, which can drop all but the first few; and binary search."""

from collections.abc import Iterator
from dataclasses import replace

from samebits.dtypes import INT64, UINT32
from samebits.kernels import items
from samebits.kernels.boxes import ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.items import Part
from samebits.kernels.kernel import kernel
from samebits.kernels.program import Program, Strided, Tensor

# As `sort_tiles.wgsl` has it.
_TILE = 1024

# The records that an invocation merges.
_EACH = 8


def argsort(program: Program, x: Tensor, descending: bool, keep: int) -> Tensor:
    rows, length = x.shape
    out = program.empty((rows, keep), INT64, "argsort")
    if length <= items.part_length(program):
        for part in items.parts(program, rows, length):
            _sorted(program, x, part, descending, keep, _within(out, part._replace(length=keep)))
        return out
    for row in range(rows):
        parts = [part._replace(row=row) for part in items.parts(program, 1, length)]
        runs = [_sorted(program, x, part, descending, keep) for part in parts]
        # No binding holds the row, so its runs meet in pairs, and the lower takes the lesser half.
        for low, high in _network(len(runs)):
            a, b = runs[low], runs[high]
            runs[low], runs[high] = (_records(program, *run.shape) for run in (a, b))
            _merge(program, a, b, a.shape[1], runs[low])
            _merge(program, a, b, a.shape[1], runs[high], skipped=a.shape[1])
        for part, run in zip(items.parts(program, 1, keep), runs, strict=False):
            indices = _within(out, part._replace(row=row))
            _merge(program, run, None, run.shape[1], indices, is_last=True)
    return out


def _network(count: int) -> Iterator[tuple[int, int]]:
    """The comparisons of a bitonic sort, without those of places that are not there."""
    for level in range((count - 1).bit_length()):
        for mask in ((2 << level) - 1, *(1 << bit for bit in reversed(range(level)))):
            yield from ((low, low ^ mask) for low in range(count) if low < low ^ mask < count)


def _left(length: int, run: int, kept: int) -> int:
    """How many are left of a row if each run of it is cut short."""
    return length // run * kept + min(length % run, kept)


def _records(program: Program, *shape: int) -> Tensor:
    return program.empty(shape, UINT32, "records")


def _within(out: Tensor, part: Part) -> Tensor:
    """A part of the result, as records of two words."""
    return Tensor(out.buffer, (part.rows, part.length, 2), UINT32, part.of(out).start)


def _sorted(
    program: Program, x: Tensor, part: Part, descending: bool, keep: int, out: Tensor | None = None
) -> Tensor:
    """The first records of each row, as (rows, keep, words); or their indices, in `out`."""
    words, length = 3 if x.dtype == INT64 else 2, part.length
    source = items.described(x.dtype) | part.bound("x", x) | {"reads_records": False}

    def room(runs: int, left: int) -> Tensor:
        """For so many runs. If they fit, the result's own memory takes every other turn."""
        shape, merges = (part.rows, left, words), (runs - 1).bit_length()
        if out and (not merges or (shape == out.shape and merges % 2 == 0)):
            return out
        return _records(program, *shape)

    while True:
        width = items.power_above(length, _TILE)
        run = min(width, keep)
        left, runs = _left(length, width, run), ceil_div(length, width)
        records = room(runs, left)
        program.launch(
            kernel("integer/sort_tiles.wgsl"),
            [ceil_div(part.rows * runs * width, _TILE)],
            rows=part.rows,
            length=length,
            width=width,
            kept=run,
            left=left,
            first=part.first,
            flip=items.ALL_ONES if descending else 0,
            words=words,
            is_last=records is out and runs == 1,
            out=records,
            **source,
        )
        length = left
        # Where few of a tile are kept, sorting those again does the work of several merges.
        if runs == 1 or 4 * run > _TILE:
            break
        source |= {"x": records, "x_byte": 0, "bytes": 4 * words, "reads_records": True}
    while runs > 1:
        kept, runs = min(2 * run, keep), ceil_div(runs, 2)
        later = replace(records, shape=(1, records.size // words - run, words))
        later = replace(later, start=records.start + run * words)
        merged = room(runs, _left(records.shape[1], 2 * run, kept))
        _merge(program, records, later, run, merged, kept, is_last=merged is out and runs == 1)
        records, run = merged, kept
    return records


def _merge(
    program: Program,
    a: Tensor,
    b: Tensor | None,
    run: int,
    out: Tensor,
    kept: int | None = None,
    *,
    skipped: int = 0,
    is_last: bool = False,
) -> None:
    """With `kept`, `a` has many runs and `b` is `a` from the second on. Otherwise each has one."""
    (rows, length, words), left = a.shape, out.shape[1]
    b_length = length - run if kept else b.shape[1] if b else 0
    merge, kept = kernel("integer/sort_merge.wgsl"), kept or left
    program.launch(
        merge,
        [ceil_div(rows * ceil_div(left, kept) * ceil_div(kept, _EACH), merge.threads)],
        rows=rows,
        run=run,
        a_length=length,
        b_length=b_length,
        skipped=skipped,
        kept=kept,
        left=left,
        each=_EACH,
        words=words,
        is_last=is_last,
        a=a,
        b=b,
        out=out,
    )


def searchsorted(program: Program, table: Tensor, x: Tensor, side: str) -> Tensor:
    (rows, length), most = table.shape, items.part_length(program)
    out = program.empty(x.shape, INT64, "places")
    search = kernel("integer/search.wgsl")

    def launch(part: Part, table: Tensor, first: int, count: int, unit: int, resumes: bool) -> None:
        program.launch(
            search,
            [ceil_div(part.rows * part.length, search.threads)],
            count=part.rows * part.length,
            each=part.length,
            length=count,
            unit=unit,
            first=first,
            resumes=resumes,
            passes_equals=side == "right",
            **items.described(x.dtype),
            **part._replace(first=first, length=count).bound("table", table),
            **part.bound("x", x),
            out=part.of(out),
        )

    # The high bits of a place depend only on the last entry of each part of a long row.
    ends = Strided(table, table.whole.layout.sliced(1, slice(most - 1, None, most)))
    coarse = copied(program, ends) if length > most else None
    for part in items.parts(program, rows, x.shape[1], length):
        if coarse:
            launch(part, coarse, 0, length // most, most, False)
        for first in range(0, length, most):
            count = min(length - first, most - 1 if coarse else most)
            launch(part, table, first, count, 1, coarse is not None)
    return out
