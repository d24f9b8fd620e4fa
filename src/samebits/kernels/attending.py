"""`nn.attention` on an adapter. Its variants give the same bits.

- `rows` takes one head of one query at a time, and is right for any values.
- `blocks` gives each block of each row to a workgroup of `rows`, and then merges them. It suits
  a few queries with many keys.
- `teams` takes four blocks of a row at a time, and merges them itself unless they are many.
  It suits a step of decoding.
- `tiles` takes 64 queries at a time on hardware floats, and leaves those it doubts to `rows`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from samebits.dtypes import FLOAT32, UINT32
from samebits.graph.layout import Layout, dense
from samebits.kernels.boxes import Box, View, boxes, ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.including import Included, kernel_with
from samebits.kernels.kernel import Kernel, float_bits
from samebits.kernels.program import (
    ALIGNMENT_WORDS,
    LOOP_BUDGET,
    MAX_WORKGROUPS,
    Argument,
    Program,
    Strided,
    Tensor,
    Window,
)
from samebits.kernels.stacks import in_runs
from samebits.reference.attending import BLOCK, named

Variant = Literal["rows", "blocks", "teams", "tiles"]

_TILE = 64
# With fewer queries than this, most of a tile would be idle.
_LEAST_TILED = 12
# `blocks` holds a result for each block, which stays near the size of the keys and values if no
# more rows than this share them. Its merge takes this many blocks, and columns in a workgroup.
_MOST_SHARERS, _MOST_BLOCKS, _MERGED = 128, 4096, 63
# `teams` has an invocation for each column. With more blocks than this it needs so many rows to
# fill an adapter.
_TEAMS, _TEAM_COLUMNS, _TEAM_BLOCKS, _TEAM_ROWS = 4, 256, 6, 256
# A workgroup of `rows` looks for doubts in up to this many, since starting one takes time.
_MOST_ROWS = 16
# The greatest scale that `attend_tiles.wgsl` is sure of, and the least that no adapter flushes.
_SCALES = (2.0**-126, 2.0**10)


def attend(
    weight: Included,
    program: Program,
    q: Strided,
    k: Strided,
    v: Strided,
    *extras: Strided,
    scale: float,
    before: int | None = None,
    after: int | None = None,
    statistics: bool = False,
    variant: Variant | None = None,
) -> Tensor:
    (batch, heads, queries, width), (_, groups, keys, columns) = q.shape, v.shape
    mask, positions, pages = named(extras)
    slots, keys = keys, pages.shape[2] * BLOCK if pages else keys
    shape = (batch, groups, heads // groups, queries, keys)
    keyed = "bgsc" if pages else "bgkc"
    operands = {
        "q": _spread(program, q, shape, "bhqc"),
        "k": _spread(program, k, shape, keyed),
        "v": _spread(program, v, shape, keyed),
        "mask": mask and _spread(program, mask, shape, "bhqk"),
        "positions": positions and _spread(program, positions, shape, "bq"),
        "pages": pages and _spread(program, pages, shape, "b_c"),
    }
    call = _Call(program, weight, shape, operands, width, columns, scale, before, after, slots)
    blocks, pitch = ceil_div(keys, BLOCK), columns + 2 * statistics
    if variant is None:
        variant = "tiles" if queries >= _LEAST_TILED else "teams"
    teams = variant == "teams" and call.suits_teams
    fills = blocks <= _TEAM_BLOCKS or batch * heads * queries >= _TEAM_ROWS
    if teams and fills and (out := call.by_teams(pitch)):
        return out
    if variant in ("teams", "blocks") and blocks > 1 and call.can_merge:
        return call.by_blocks(pitch, teams=teams)
    tame = program.arithmetic != "soft" and _SCALES[0] <= abs(scale) <= _SCALES[1]
    return call.by_rows(pitch, tiled=variant == "tiles" and tame)


def _spread(program: Program, x: Strided, shape: Sequence[int], axes: str) -> Strided:
    """With the axes (batch, group, head within the group, query, key, column, slot).

    A pool has slots in place of keys. Any key may be in any of them.
    """
    of = dict(zip(axes, x.layout.strides, strict=True))
    head = of.get("h", 0)
    strides = [of["b"], of.get("g", head * shape[2]), head, *(of.get(axis, 0) for axis in "qkcs")]
    extents = (*shape, *(x.shape[axes.index(axis)] if axis in axes else 1 for axis in "cs"))
    spread = Strided(x.tensor, Layout.of(extents, strides, x.layout.offset))
    if _view(spread).run > program.binding_words - ALIGNMENT_WORDS and not x.layout.is_dense:
        return _spread(program, copied(program, x).whole, shape, axes)
    return spread


def _view(x: Strided) -> View:
    """What a box needs of an operand, by blocks. An element of any type is given a word."""
    *rows, key, column, slot = map(abs, x.layout.strides)
    *_, keys, columns, slots = x.shape
    run = 1 + (min(keys, BLOCK) - 1) * key + (columns - 1) * column + (slots - 1) * slot
    first, end = x.layout.reach
    span = Tensor("", (end - first,), start=_window(x.tensor, first, end).skipped)
    return View(span, (*rows, BLOCK * key), run)


def _by_columns(x: Strided) -> Strided:
    return x._replace(layout=x.layout.permuted([0, 1, 2, 3, 4, 6, 5]))


def _window(tensor: Tensor, first: int, end: int) -> Window:
    size = tensor.dtype.itemsize
    return Window(tensor, first * size // 4, ceil_div(end * size, 4))


def _words(numbers: Sequence[int]) -> list[int]:
    return [number % 2**32 for number in numbers]


@dataclass(frozen=True)
class _Call:
    """`shape` is (batch, group, head within the group, query, key). A box's last axis is blocks."""

    program: Program
    weight: Included
    shape: tuple[int, ...]
    operands: dict[str, Strided | None]
    width: int
    columns: int
    scale: float
    before: int | None
    after: int | None
    slots: int

    @property
    def blocks(self) -> int:
        return ceil_div(self.shape[4], BLOCK)

    @property
    def can_merge(self) -> bool:
        fits = self.blocks * (self.columns + 2) <= self.program.binding_words - ALIGNMENT_WORDS
        few = self.shape[2] * self.shape[3] <= _MOST_SHARERS
        return fits and few and self.blocks <= _MOST_BLOCKS

    @property
    def suits_teams(self) -> bool:
        """Whether q, k and v are in aligned quads, with no mask."""
        *inputs, mask = (self.operands[name] for name in ("q", "k", "v", "mask"))
        quads = all(x and in_runs(_by_columns(x), 4) and min(x.layout.strides) >= 0 for x in inputs)
        hardware = self.program.arithmetic != "soft"
        return hardware and quads and not mask and self.columns <= _TEAM_COLUMNS

    def by_teams(self, pitch: int) -> Tensor | None:
        """None unless one dispatch can take all of a row's keys."""
        # The loop passes of an invocation, for each four blocks.
        passes = 80 + 5 * self.weight.passes + 2 * self.width + 6 * BLOCK
        most = LOOP_BUDGET // passes * _TEAMS
        cuts = list(self._boxes(MAX_WORKGROUPS, most, self._per_row(None, pitch)))
        if any(box.starts[4] for box in cuts):
            return None
        out = self._per_row("attention", pitch)
        for box in cuts:
            self._launch(self._kernel("attend_teams"), box, box.extents[3], out, None)
        return out.tensor

    def by_blocks(self, pitch: int, *, teams: bool) -> Tensor:
        kernel, together = (self._kernel("attend_teams"), _TEAMS) if teams else (self._rows, 1)
        parts = self._per_row("parts", self.columns + 2, self.blocks)
        out = self._per_row("attention", pitch)
        for box in self._boxes(MAX_WORKGROUPS // self.blocks, self.blocks, parts):
            count = box.extents[4]
            flags = {"blocks_apart": count, "resumed": 0, "suspended": 1}
            depth = box.extents[3] * ceil_div(count, together)
            self._launch(kernel, box, depth, parts, None, **flags)
        whole = View(parts.tensor, (*parts.strides[:4], 0), self.blocks * parts.run)
        merge, slices = self._kernel("attend_merge"), ceil_div(self.columns, _MERGED)
        merging = replace(self, operands={"positions": self.operands["positions"]})
        for box in merging._boxes(MAX_WORKGROUPS // slices, self.blocks, out, whole):
            merging._launch(merge, box, box.extents[3] * slices, out, whole)
        return out.tensor

    def by_rows(self, pitch: int, *, tiled: bool) -> Tensor:
        # The loop passes of an invocation, for each block.
        slices = ceil_div(self.columns, _TILE)
        by_tile = 24 + 3 * self.width // 8 + 28 * slices
        by_row = 48 + 3 * self.weight.passes + 5 * self.width // 4 + 72 * slices
        budget = LOOP_BUDGET // by_row
        each = min(max(budget // (self.blocks + 1), 1), _MOST_ROWS) if tiled else 1
        doubts = self._per_row("doubts", 1) if tiled else None
        passes = [(self._rows, each, budget // each)]
        if tiled:
            passes.insert(0, (self._kernel("attend_tiles"), _TILE, LOOP_BUDGET // by_tile))

        def planned(out: View) -> list[tuple[Kernel, int, Box]]:
            return [
                (kernel, rows, box)
                for kernel, rows, blocks in passes
                for box in self._boxes(MAX_WORKGROUPS * rows, blocks, out, doubts)
            ]

        # Sums that one dispatch hands to the next need room for their statistics.
        stateful = any(box.starts[4] for *_, box in planned(self._per_row(None, pitch)))
        out = self._per_row("attention", self.columns + 2 if stateful else pitch)
        for kernel, rows, box in planned(out):
            depth = ceil_div(box.extents[3], rows)
            self._launch(kernel, box, depth, out, doubts, rows_each=rows, only_doubted=tiled)
        if out.run == pitch:
            return out.tensor
        result = dense(out.tensor.shape).sliced(3, slice(pitch))
        return copied(self.program, Strided(out.tensor, result))

    @property
    def _rows(self) -> Kernel:
        soft = self.program.arithmetic == "soft"
        return self._kernel("attend_integers" if soft else "attend_hardware", "attend_rows")

    def _kernel(self, *names: str, **constants: int) -> Kernel:
        files = [f"attention/{name}.wgsl" for name in names]
        arithmetic = "soft" if self.program.arithmetic == "soft" else "auto"
        return kernel_with(arithmetic, *files, functions=(self.weight,), **constants)

    def _per_row(self, role: str | None, words: int, blocks: int = 1) -> View:
        """A tensor (batch, query, head, words), which without a role is only imagined."""
        batch, groups, share, queries, _ = self.shape
        shape, row = (batch, queries, groups * share, blocks * words), blocks * words
        dtype = UINT32 if role == "doubts" else FLOAT32
        tensor = self.program.empty(shape, dtype, role) if role else Tensor("", shape)
        query = groups * share * row
        return View(tensor, (queries * query, share * row, row, query, words * (blocks > 1)), words)

    def _boxes(self, queries: int, blocks: int, *others: View | None) -> Iterator[Box]:
        views = [*(x and _view(x) for x in self.operands.values()), *others]
        most, grains = (MAX_WORKGROUPS, 255, 255, queries, blocks), (1, 1, 1, _TILE, 1)
        return boxes(self.program, (*self.shape[:4], self.blocks), most, views, grains)

    def _launch(
        self, kernel: Kernel, box: Box, depth: int, out: View, aside: View | None, **more: Any
    ) -> None:
        *_, queries, keys = self.shape
        first_key = box.starts[4] * BLOCK
        count = min(box.extents[4] * BLOCK, keys - first_key)
        starts, extents = (*box.starts[:4], first_key, 0, 0), (*box.extents[:4], count)
        arguments: dict[str, Argument] = {}
        layouts = dict.fromkeys(("q", "k", "v", "mask", "pages"), Layout((), (0,) * 7))
        layouts["positions"] = Layout((), (0, 0, 0, 1), keys - queries + box.starts[3])
        for name in layouts:
            arguments[name] = None
            if x := self.operands.get(name):
                strides = x.layout.strides
                offset = x.layout.offset + sum(a * b for a, b in zip(starts, strides, strict=True))
                window = _window(x.tensor, *Layout((*extents, *x.shape[5:]), strides, offset).reach)
                offset -= 4 * (window.start - window.skipped) // x.tensor.dtype.itemsize
                arguments[name], layouts[name] = window, Layout((), strides, offset)
            arguments[f"{name}_strides"] = _words(layouts[name].strides[:4])
        *inputs, pages, positions = layouts.values()
        mask, paged = self.operands.get("mask"), bool(self.operands.get("pages"))
        arguments |= {
            "aside_at": 0,
            "out": box.window(out),
            "aside": box.window(aside),
            "out_strides": _words(out.strides[:4]),
            "aside_strides": _words(aside.strides[:4]) if aside else [0] * 4,
            "starts": [x.offset for x in inputs],
            "key_steps": _words([x.strides[4] + x.strides[6] for x in inputs]),
            "column_steps": _words([x.strides[5] for x in inputs]),
            "paging": _words(
                [pages.offset, pages.strides[0], pages.strides[5], paged * self.slots // BLOCK]
            ),
            "positions_start": positions.offset % 2**32,
            "shared_by": box.extents[2],
            "queries": box.extents[3],
            "first_key": first_key,
            "keys": count,
            "width": self.width,
            "columns": self.columns,
            "pitch": out.run,
            "scale": float_bits(self.scale),
            "mask_size": mask.tensor.dtype.itemsize if mask else 0,
            "listed": self.operands["positions"] is not None,
            "before": 2**32 - 1 if self.before is None else self.before,
            "after": 2**32 - 1 if self.after is None else self.after,
            "resumed": first_key > 0,
            "suspended": first_key + count < keys,
            "rows_each": 1,
            "only_doubted": 0,
            "blocks_apart": 0,
        }
        grid = [box.extents[1] * box.extents[2], box.extents[0], depth]
        self.program.launch(kernel, grid, **arguments | more)
