"""Matrix products: in floats, with the surveys that guard `auto`, and in Q16.16."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from samebits.dtypes import FLOAT32, INT32, UINT32
from samebits.kernels.boxes import Box, View, boxes, ceil_div
from samebits.kernels.elementwise import forwards
from samebits.kernels.kernel import Kernel, float_kernel, kernel
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program, Strided, Tensor
from samebits.reference import shapes

Variant = Literal["thin", "small", "medium", "large"]

_THIN_LINES = 8
_BAND = 64

# The invocations along a side of a tile, and the quads that each has along it.
_TILES = {"small": (8, 1), "medium": (16, 1), "large": (16, 2)}

# A larger tile does more for each word that it loads, but it takes this many to fill a big GPU.
_ENOUGH_TILES: dict[Variant, int] = {"large": 192, "medium": 128}

# The longest stretch of k that keeps every variant within the loop budget.
_DEPTH = 16384

# The bits of `params.routes` in `routes.wgsl`.
_WILD, _TAME, _EXACT = 1, 2, 4


class _Pass(NamedTuple):
    """A dispatch over the tiles of some routes, or with none over all tiles."""

    tile: Kernel
    size: int
    routes: int = 0


def choose_variant(rows: int, columns: int) -> Variant:
    if min(rows, columns) <= _THIN_LINES:
        return "thin"
    for variant, enough in _ENOUGH_TILES.items():
        size = 4 * math.prod(_TILES[variant])
        if ceil_div(rows, size) * ceil_div(columns, size) >= enough:
            return variant
    return "small"


def matmul(program: Program, a: Strided, b: Strided, *, variant: Variant | None = None) -> Tensor:
    """Every variant gives the same bits."""
    a, b = forwards(program, a), forwards(program, b)
    out = program.empty(shapes.matmul(a.shape, b.shape), FLOAT32, "matmul")
    variant = variant or choose_variant(*out.shape)
    if variant == "thin":
        _thin(program, a, b, out)
        return out
    if program.arithmetic != "auto":
        _tiles(program, [_float_pass(program.arithmetic, variant)], a, b, out)
        return out
    if variant == "large":
        passes = [_float_pass("fused", variant, _EXACT), _float_pass("pinned", variant, _TAME)]
    else:
        passes = [_float_pass("pinned", variant, _TAME | _EXACT)]
    passes.append(_pass(("float/matmul_wild.wgsl",), "medium", 1, _WILD))
    _tiles(program, passes, a, b, out, (program.derive(survey, a), program.derive(survey, b.T)))
    return out


def matmul_q16(program: Program, a: Strided, b: Strided) -> Tensor:
    a, b = forwards(program, a), forwards(program, b)
    out = program.empty(shapes.matmul(a.shape, b.shape), INT32, "matmul_q16")
    _tiles(program, [_pass(("integer/matmul_q16.wgsl",), "medium", 8)], a, b, out)
    return out


def survey(program: Program, x: Strided) -> Tensor:
    """The range and precision of each band of a matrix's rows."""
    shape = x.shape
    records = program.empty((ceil_div(shape[0], _BAND), _slots(shape[1]), 4), UINT32, "survey")
    view = View.of(x, x.layout.strides)
    slots = records.shape[1]
    most = ((MAX_WORKGROUPS - 1) * _BAND, _DEPTH * 64)
    for box in boxes(program, shape, most, [view], (_BAND, _BAND)):
        first, lines = box.starts[0], box.extents[0]
        program.launch(
            kernel("integer/survey.wgsl"),
            [slots, ceil_div(first % _BAND + lines, _BAND)],
            line_stride=view.strides[0],
            k_stride=view.strides[1],
            first_line=first,
            lines=lines,
            depth=box.extents[1],
            resumed=box.starts[1] > 0,
            slots=slots,
            x=box.window(view),
            records=records,
        )
    return records


def _slots(depth: int) -> int:
    return min(max(ceil_div(depth, 128), 1), 8)


def _pass(files: tuple[str, ...], variant: Variant, steps: int, routes: int = 0) -> _Pass:
    """`steps` values of k are written out."""
    side, quads = _TILES[variant]
    depth = side // quads
    parts = max(depth // steps, 1)
    sizes = {"THREADS": side * side, "SIDE": side, "QUADS": quads, "CELLS": 4 * quads * quads}
    slabs = {"DEPTH": depth, "STEPS": depth // parts, "PARTS": parts, "WHOLE": parts == 1}
    return _Pass(kernel(*files, **sizes, **slabs), 4 * side * quads, routes)


def _float_pass(arithmetic: str, variant: Variant, routes: int = 0) -> _Pass:
    files = f"arithmetic/{arithmetic}.wgsl", "float/matmul.wgsl"
    if arithmetic == "soft":
        return _pass(files, "medium", 1, routes)
    return _pass(files, variant, 16, routes)


def _views(a: Strided, b: Strided, out: Tensor) -> tuple[View, View, View]:
    """Over the axes (row, column, k)."""
    (row, left_k), (right_k, column) = a.layout.strides, b.layout.strides
    left, right = View.of(a, (row, 0, left_k)), View.of(b, (0, column, right_k))
    return left, right, View(out, (out.shape[1], 1, 0))


def _walk(
    program: Program, views: tuple[View, View, View], shape: tuple[int, ...], most: tuple[int, int]
) -> Iterator[tuple[Box, dict[str, Argument]]]:
    """The boxes of a product, each with the arguments that all its kernels take."""
    a, b, out = views
    for box in boxes(program, shape, (*most, _DEPTH), views, (128, 128, 16)):
        yield (
            box,
            {
                "strides": (a.strides[0], a.strides[2], b.strides[1], b.strides[2]),
                "columns": box.extents[1],
                "depth": box.extents[2],
                "resumed": box.starts[2] > 0,
                "a": box.window(a),
                "b": box.window(b),
                "out": box.window(out),
            },
        )


def _tiles(
    program: Program,
    passes: list[_Pass],
    a: Strided,
    b: Strided,
    out: Tensor,
    surveys: tuple[Tensor | None, Tensor | None] = (None, None),
) -> None:
    views = _views(a, b, out)
    depth = a.shape[1]
    most = MAX_WORKGROUPS // 4 * 128
    spill = None
    for box, arguments in _walk(program, views, (*out.shape, depth), (most, most)):
        rows, columns, stretch = box.extents
        if stretch < depth and out.dtype == INT32 and not spill:
            spill = View(program.empty(out.shape, UINT32, "spill"), views[2].strides)
        for tile, size, routes in passes:
            program.launch(
                tile,
                [ceil_div(columns, size), ceil_div(rows, size)],
                rows=rows,
                out_stride=out.shape[1],
                suspended=box.starts[2] + stretch < depth,
                first_row=box.starts[0],
                first_column=box.starts[1],
                slots=_slots(depth),
                routed_tile=max(each.size for each in passes),
                routes=routes,
                spill=box.window(spill),
                survey_a=surveys[0],
                survey_b=surveys[1],
                **arguments,
            )


def _thin(program: Program, a: Strided, b: Strided, out: Tensor) -> None:
    views, shape = _views(a, b, out), (*out.shape, a.shape[1])
    if shape[0] > shape[1]:
        # Products commute, so the factor with fewer lines can always be on the left.
        right, left, to = (
            View(v.tensor, (v.strides[1], v.strides[0], v.strides[2])) for v in views
        )
        views, shape = (left, right, to), (shape[1], shape[0], shape[2])
    thin = float_kernel(program.arithmetic, "float/matmul_thin.wgsl")
    most = (MAX_WORKGROUPS, MAX_WORKGROUPS * _THIN_LINES)
    for box, arguments in _walk(program, views, shape, most):
        program.launch(
            thin,
            [box.extents[0], ceil_div(box.extents[1], _THIN_LINES)],
            out_strides=views[2].strides[:2],
            **arguments,
        )
