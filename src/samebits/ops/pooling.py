"""The maximum of each window of a plane, its index, or the window's sum."""

import numpy as np

from samebits.cpu.kernels import pooling as cpu
from samebits.dtypes import FLOAT32, INT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import pooling as kernels
from samebits.kernels.program import ALIGNMENT_WORDS, BINDING_WORDS
from samebits.reference import pooling as reference
from samebits.reference import shapes
from samebits.reference.pooling import MODES, Windows
from samebits.reference.samples import EDGES, spread

# The most values in one window, which keeps an invocation within its loop budget.
MOST_TAPS = 8192
_MOST = 2**31 - 1


def _windows(given: tuple[int, ...]) -> Windows:
    if not isinstance(given, tuple) or len(given) != len(Windows._fields):
        raise InputError(f"pooling's windows are {Windows._fields}, not {given!r}")
    for name, number, least in zip(Windows._fields, given, (1, 0, 1, 1, 0), strict=True):
        shapes.whole(f"the {name} of pooling's windows", number, least, _MOST)
    windows = Windows(*given)
    if not windows.size and windows != Windows(windows.number):
        raise InputError("adaptive windows have no stride, dilation or padding")
    return windows


def _rule(x: Spec, *, mode: str, rows: tuple[int, ...], columns: tuple[int, ...]) -> Spec:
    shapes.require_type("pooling", FLOAT32, x.dtype)
    if mode not in MODES or len(x.shape) != 3 or x.shape[1] * x.shape[2] > _MOST:
        raise InputError(f"pooling cannot take the {mode!r} over planes of the shape {x.shape[1:]}")
    (planes, height, width), down, across = x.shape, _windows(rows), _windows(columns)
    tall, wide = down.most(height), across.most(width)
    reach = (tall - 1) * down.dilation * width + (wide - 1) * across.dilation
    if tall * wide > MOST_TAPS or reach >= BINDING_WORDS - ALIGNMENT_WORDS:
        raise InputError(
            f"a window of {tall} by {wide} values is too large to pool: it may have {MOST_TAPS}, "
            "within 128 MiB of each other. Use a reduction such as sb.mean"
        )
    return Spec((planes, down.number, across.number), INT32 if mode == "index" else FLOAT32)


def _edges(trace: Tracer) -> list[Ref]:
    """Hard values, ordinary ones, ties and subnormals. Some windows hold only padding."""
    ties = np.resize(np.array([-0.0, -np.inf, -np.inf, 0, -np.inf, -np.inf, -np.inf], "f4"), 64)
    planes = [EDGES[np.arange(64) * 5 % 64], spread(1, (64,)), ties, spread(2, (64,), 0, 2)]
    x = trace.constant(np.reshape(planes, (4, 8, 8)))
    pairs = [
        (Windows(4, 3, 2, 1, 1), Windows(6, 2, 2, 2, 3)),
        (Windows(2), Windows(3)),
        (Windows(8, 1), Windows(8, 1)),
    ]
    return [
        trace(POOL, x, mode=m, rows=tuple(a), columns=tuple(b)) for a, b in pairs for m in MODES
    ]


def _small(trace: Tracer) -> list[Ref]:
    windows = tuple(Windows(2, 2, 1, 1, 1))
    return [trace(POOL, spread(3, (1, 2, 2)), mode=m, rows=windows, columns=windows) for m in MODES]


POOL: Primitive = Primitive(
    "pool",
    _rule,
    reference.pool,
    kernels.pool,
    compiled=cpu.pool,
    examples=[Example("pool-edges", _edges), Example("pool-small", _small, ("soft",), small=True)],
)
