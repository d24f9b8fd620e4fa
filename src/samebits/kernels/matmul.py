"""Matrix products: in floats, with the surveys that guard `auto`, and in Q16.16."""

from collections.abc import Iterator
from typing import Literal

from samebits.kernels.boxes import Box, View, boxes, ceil_div
from samebits.kernels.kernel import Kernel, float_kernel, kernel
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program, Tensor
from samebits.reference import shapes

Variant = Literal["thin", "small", "large"]

_THIN_LINES = 8
_BAND = 64
_QUADS = {"small": 1, "large": 2}

# The steps of k that are written out: more where each is fewer instructions.
_STEPS = {"hardware": 16, "q16": 4, "soft": 1}

# Large tiles do more for each word that they load, but it takes this many to fill a big GPU.
_ENOUGH_LARGE_TILES = 192

# The longest stretch of k that keeps every variant within the loop budget.
_DEPTH = 16384

# The bits of `ROUTES` in `route_surveyed.wgsl`.
_WILD, _TAME, _EXACT = 1, 2, 4


def choose_variant(rows: int, columns: int) -> Variant:
    if min(rows, columns) <= _THIN_LINES:
        return "thin"
    enough = ceil_div(rows, 128) * ceil_div(columns, 128) >= _ENOUGH_LARGE_TILES
    return "large" if enough else "small"


def matmul(
    program: Program,
    a: Tensor,
    b: Tensor,
    *,
    transposed: bool = False,
    surveys: tuple[Tensor | None, Tensor | None] = (None, None),
    variant: Variant | None = None,
) -> Tensor:
    """`a @ b`, or with `transposed` `a @ b.T`. `surveys` spares `auto` from making its own.

    Every variant gives the same bits.
    """
    shape = shapes.matmul(a.shape, b.shape[::-1] if transposed else b.shape)
    out = program.empty(shape, "f32", "matmul")
    if not out.size:
        return out
    variant = variant or choose_variant(*shape)
    if variant == "thin":
        _thin(program, a, b, out, transposed)
        return out
    quads = 1 if program.arithmetic == "soft" else _QUADS[variant]
    if program.arithmetic != "auto":
        passes = [(_float_tile(program.arithmetic, quads), quads)]
        _tiles(program, passes, a, b, out, transposed)
        return out
    if quads == 1:
        passes = [(_float_tile("pinned", 1, _TAME | _EXACT), 1)]
    else:
        passes = [(_float_tile("fused", 2, _EXACT), 2), (_float_tile("pinned", 2, _TAME), 2)]
    passes.append((_float_tile("soft", 1, _WILD), 1))
    left = surveys[0] or survey(program, a)
    right = surveys[1] or survey(program, b, columns=not transposed)
    _tiles(program, passes, a, b, out, transposed, survey_a=left, survey_b=right)
    return out


def matmul_q16(program: Program, a: Tensor, b: Tensor) -> Tensor:
    out = program.empty(shapes.matmul(a.shape, b.shape, "matmul_q16"), "i32", "matmul_q16")
    if out.size:
        tile = kernel("integer/matmul_q16.wgsl", **_tile_constants(1, _STEPS["q16"]))
        _tiles(program, [(tile, 1)], a, b, out, False)
    return out


def survey_shape(shape: tuple[int, ...], *, columns: bool = False) -> tuple[int, int, int]:
    lines, depth = shape[::-1] if columns else shape
    return ceil_div(lines, _BAND), _slots(depth), 4


def survey(program: Program, x: Tensor, *, columns: bool = False) -> Tensor:
    """The range and precision of each band of a matrix's rows, or with `columns` of its columns.

    A left factor and a `transposed` right one need their rows'; any other right one its columns'.
    """
    records = program.empty(survey_shape(x.shape, columns=columns), "u32", "survey")
    if not records.size:
        return records
    shape = x.shape[::-1] if columns else x.shape
    view = View(x, (1, x.shape[1]) if columns else (x.shape[1], 1))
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


def _tile_constants(quads: int, steps: int) -> dict[str, int]:
    depth = 16 // quads
    parts = max(depth // steps, 1)
    sizes = {"QUADS": quads, "CELLS": 4 * quads * quads, "DEPTH": depth}
    return sizes | {"STEPS": depth // parts, "PARTS": parts, "WHOLE": parts == 1}


def _float_tile(arithmetic: str, quads: int, routes: int = 0) -> Kernel:
    return kernel(
        f"arithmetic/{arithmetic}.wgsl",
        "float/route_surveyed.wgsl" if routes else "float/route_all.wgsl",
        "float/matmul.wgsl",
        **_tile_constants(quads, _STEPS["soft" if arithmetic == "soft" else "hardware"])
        | ({"ROUTES": routes} if routes else {}),
    )


def _views(a: Tensor, b: Tensor, out: Tensor, transposed: bool) -> tuple[View, View, View]:
    """Over the axes (row, column, k)."""
    depth, columns = a.shape[1], out.shape[1]
    right = (0, depth, 1) if transposed else (0, 1, columns)
    return View(a, (depth, 0, 1)), View(b, right), View(out, (columns, 1, 0))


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
    passes: list[tuple[Kernel, int]],
    a: Tensor,
    b: Tensor,
    out: Tensor,
    transposed: bool,
    **surveys: Tensor,
) -> None:
    views = _views(a, b, out, transposed)
    depth = a.shape[1]
    most = MAX_WORKGROUPS // 2 * 128
    spill = None
    for box, arguments in _walk(program, views, (*out.shape, depth), (most, most)):
        rows, columns, stretch = box.extents
        if stretch < depth and out.type == "i32" and not spill:
            spill = View(program.empty(out.shape, "u32", "spill"), views[2].strides)
        for tile, quads in passes:
            program.launch(
                tile,
                [ceil_div(columns, 64 * quads), ceil_div(rows, 64 * quads)],
                rows=rows,
                out_stride=out.shape[1],
                suspended=box.starts[2] + stretch < depth,
                first_row=box.starts[0],
                first_column=box.starts[1],
                slots=_slots(depth),
                routed_tile=64 * passes[0][1],
                spill=box.window(spill),
                **arguments,
                **surveys,
            )


def _thin(program: Program, a: Tensor, b: Tensor, out: Tensor, transposed: bool) -> None:
    views, shape = _views(a, b, out, transposed), (*out.shape, a.shape[1])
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
