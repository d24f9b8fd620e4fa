"""The cut of top-k and top-p sampling, which needs no sort."""

import numpy as np

from samebits.cpu.kernels import cutoffs as cpu
from samebits.dtypes import INT64, NAMES, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import cutoffs
from samebits.reference import cutoffs as reference
from samebits.reference.samples import words

LONGEST = 2**21


def _rule(weights: Spec, enough: Spec, *, counted: bool) -> Spec:
    rows = weights.shape[:1]
    if len(weights.shape) != 2 or weights.dtype != UINT32 or enough != Spec(rows, INT64):
        raise InputError(
            "a cutoff takes a matrix of uint32 and an int64 for each row, not "
            f"{NAMES[weights.dtype]} {weights.shape} and {NAMES[enough.dtype]} {enough.shape}"
        )
    if weights.shape[1] > LONGEST or not isinstance(counted, bool):
        raise InputError(f"a cutoff takes rows of at most {LONGEST}, and counted is True or False")
    return Spec(rows, UINT32)


def _cuts(trace: Tracer, width: int, shares: list[float]) -> list[Ref]:
    """Weights of every size, with ties. The shares run from less than none to more than all."""
    row = words(1, (width,)) >> words(2, (width,)) % 33 % 32
    row[::7], row[1::9], row[2] = 0, row[1], 2**32 - 1
    rows, totals = np.tile(row, (len(shares), 1)), (row.sum(dtype=INT64), np.count_nonzero(row))
    return [
        trace(CUTOFF, rows, (np.array(shares) * total).astype(INT64), counted=bool(counted))
        for counted, total in enumerate(totals)
    ]


CUTOFF = Primitive(
    "cutoff",
    _rule,
    reference.cutoff,
    cutoffs.cutoff,
    compiled=cpu.cutoff,
    examples=[
        Example("cutoff", lambda trace: _cuts(trace, 4200, [-1, 0, 2**-9, 0.5, 0.75, 1, 2]), ()),
        Example("cutoff-small", lambda trace: _cuts(trace, 20, [1])[0], (), small=True),
    ],
)
