"""SHA-256 of many short pieces at once: one level of a Merkle tree."""

import math

import numpy as np

from samebits.cpu.kernels import hashing as cpu
from samebits.dtypes import INT64, UINT8, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import sha256
from samebits.reference import integer, samples


def _rule(*arrays: Spec) -> Spec:
    if not arrays:
        raise InputError("sha256_pieces takes at least one array")
    lengths = (math.prod(x.shape) * x.dtype.itemsize for x in arrays)
    return Spec((sum(-(-length // integer.PIECE_BYTES) for length in lengths), 8), UINT32)


def _edges(trace: Tracer) -> Ref:
    """More arrays than one dispatch takes. They end inside a word, at a piece's end and past it."""
    data = samples.words(1, (1024,)).view(UINT8)
    ends = [data[n : 2 * n] for n in (1, 1023, 1024, 1025, 2, 67, 2048)]
    return trace(SHA256_PIECES, *ends, np.arange(-3, 130, dtype=INT64))


def _short(trace: Tracer) -> Ref:
    return trace(SHA256_PIECES, samples.words(1, (17,)).view(UINT8)[:67])


SHA256_PIECES = Primitive(
    "sha256_pieces",
    _rule,
    integer.sha256_pieces,
    sha256.sha256_pieces,
    compiled=cpu.sha256_pieces,
    examples=[
        Example("sha256-pieces", _edges, ()),
        Example("sha256-pieces-small", _short, (), small=True),
    ],
)
