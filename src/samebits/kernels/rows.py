"""Softmax and the norms: a workgroup for each row."""

from samebits.dtypes import FLOAT32, UINT32
from samebits.kernels.boxes import View, box_extents, boxes
from samebits.kernels.kernel import float_bits, float_kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor
from samebits.reference import shapes

# As `rows.wgsl` numbers them.
_ORDERS = ("chain", "tree", "butterfly")
_SHIFT, _SCALE, _FINISH = 1, 2, 4
_LANES = 64
_STATE_WORDS = _LANES + 2

# The widest segments that keep within the loop budget.
_CHAIN_SEGMENT = 8192
_LANES_SEGMENT = 131072

# The values that an invocation holds. A norm needs registers for its weights too, and softmax
# gains more from holding the whole row, which spares it a second `exp`.
_NARROW = 2
_WIDE = {"softmax": 16, "norm": 8}
_WIDEST_NARROW = 1536


def softmax(program: Program, x: Tensor, *, order: str = "tree") -> Tensor:
    out = program.empty(shapes.softmax(x.shape, order), FLOAT32, "softmax")
    return _rows(program, "softmax", (_SHIFT, _SCALE, _FINISH), x, out, order)


def rmsnorm(
    program: Program, x: Tensor, weight: Tensor, *, eps: float = 1e-5, order: str = "tree"
) -> Tensor:
    out = program.empty(shapes.rmsnorm(x.shape, weight.shape, eps, order), FLOAT32, "rmsnorm")
    return _rows(program, "norm", (_SCALE, _FINISH), x, out, order, eps, weight)


def layernorm(
    program: Program,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    eps: float = 1e-5,
    order: str = "tree",
) -> Tensor:
    shape = shapes.layernorm(x.shape, weight.shape, bias.shape, eps, order)
    out = program.empty(shape, FLOAT32, "layernorm")
    stages = (_SHIFT, _SCALE, _FINISH)
    return _rows(program, "norm", stages, x, out, order, eps, weight, bias)


def _rows(
    program: Program,
    name: str,
    stages: tuple[int, ...],
    x: Tensor,
    out: Tensor,
    order: str,
    eps: float = 0.0,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    if not out.size:
        return out
    lanes = "subgroup" if program.subgroups and order == "butterfly" else "workgroup"
    width = x.shape[-1]
    each = _WIDE[name] if width > _WIDEST_NARROW and program.arithmetic != "soft" else _NARROW
    files = f"float/lanes_{lanes}.wgsl", f"float/{name}.wgsl"
    kernel = float_kernel(program.arithmetic, *files, THREADS=256, EACH=each)
    shape = (x.size // width, width)
    views = {
        "x": View(x, (width, 1)),
        "out": View(out, (width, 1)),
        "weight": View(weight, (0, 1)) if weight else None,
        "bias": View(bias, (0, 1)) if bias else None,
        "state": None,
    }
    # A segment starts on a multiple of 64, so that its terms fall into the same lanes.
    most = (MAX_WORKGROUPS, _CHAIN_SEGMENT if order == "chain" else _LANES_SEGMENT)
    grains = (1, _LANES)
    segmented = box_extents(program, (1, min(width, most[1])), [views["x"]], grains)[1] < width
    if segmented:
        state = program.empty((shape[0], _STATE_WORDS), UINT32, "state")
        views["state"] = View(state, (_STATE_WORDS, 0), _STATE_WORDS)
    for stage in stages if segmented else [sum(stages)]:
        for box in boxes(program, shape, most, list(views.values()), grains):
            program.launch(
                kernel,
                [box.extents[0]],
                stages=stage,
                order=_ORDERS.index(order),
                segmented=segmented,
                first=box.starts[1],
                width=box.extents[1],
                row_width=width,
                eps=float_bits(eps),
                centred=bias is not None,
                **{"weight_at": 0, "bias_at": 0} | {n: box.window(v) for n, v in views.items()},
            )
    return out
