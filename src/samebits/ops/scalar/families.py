"""Functions that take many types share cases, since a module for each type is slow to compile.

A family's case `NAME` has a module for a signature or two of each function. `NAME-types` has
all the other signatures, on the one integer kernel that runs any function. Both are pinned, so a
function that comes after a release needs a new family.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BOOL, FLOAT32, HALVES, RANGES, DType
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Example, Tracer
from samebits.ops.scalar.declaring import Elementwise, Types, elementwise
from samebits.reference.samples import scalars, words
from samebits.reference.words import to_f32
from samebits.scalar.values import Value

Call = tuple[Elementwise, Types, Mapping[str, Any]]

# Ties of the roundings to whole numbers and to the halves, and the ends of the types' ranges.
_TURNS = (
    *(1.5, 2.5, 127.5, 128, 129, 255.5, 256, 257, 259, 2049, 2051, 65519, 65520, 2**23 - 0.5),
    *(2**31, 2**32, 2**63, 2.0**-14, 2.0**-25, 3 * 2.0**-25, 2.0**-134, 3 * 2.0**-134),
)


class Family:
    """Declares functions as `elementwise` does.

    Each function has a module for those of the types `written` that it takes, or else for one
    signature, which its options take in turn. With `floats_apart`, each keeps its own `-edges`.
    """

    def __init__(self, name: str, written: Types = (FLOAT32,), floats_apart: bool = False) -> None:
        self._written, self._floats_apart = written, floats_apart
        self._generated: list[Call] = []
        self._others: list[Call] = []
        self._examples = [
            Example(name, partial(_traced, self._generated)),
            Example(f"{name}-types", partial(_traced, self._others), ()),
        ]

    def __call__(
        self, *types: DType | Types, **how: Any
    ) -> Callable[[Callable[..., Value]], Elementwise]:
        def declare(definition: Callable[..., Value]) -> Elementwise:
            primitive = elementwise(*types, cases=self._floats_apart, **how)(definition)
            assert isinstance(primitive.examples, list)
            primitive.examples[1:] = self._examples
            self._join(primitive)
            return primitive

        return declare

    def _join(self, primitive: Elementwise) -> None:
        takes = [t for t in primitive.types if not self._floats_apart or set(t) != {FLOAT32}]
        written = [t for t in takes if t[-1] in self._written]
        for (turn, options), types in product(enumerate(primitive.options), takes):
            has_module = types in (written or [takes[turn % len(takes) - 1]])
            (self._generated if has_module else self._others).append((primitive, types, options))


def _traced(calls: list[Call], trace: Tracer) -> dict[str, Ref]:
    @cache
    def operands(types: Types) -> list[Ref]:
        return [trace.constant(x) for x in _operands(types)]

    return {
        f"{primitive.name}-{number}": trace(primitive, *operands(types), **options)
        for number, (primitive, types, options) in enumerate(calls, 1)
    }


def _operands(types: Types) -> Iterator[NDArray[Any]]:
    """Many values of one operand; or every pair of the last two, with any others in turn."""
    if len(types) == 1:
        yield _many(types[0])
        return
    *others, first, second = types
    rows, columns = _many(first) if first == FLOAT32 else _few(first), _few(second)
    for at, dtype in enumerate(others):
        yield np.resize(_many(dtype)[at:], (len(rows), len(columns)))
    yield from (rows[:, None], columns)


@cache
def _many(dtype: DType) -> NDArray[Any]:
    if dtype == FLOAT32:
        sizes = [int(to_f32(size).view(np.uint32)) for size in _TURNS]
        turns = np.array([*sizes, *(size | 1 << 31 for size in sizes)], np.uint32)
        return np.concatenate([scalars(dtype), turns.view(dtype)])
    if dtype in HALVES:
        infinities = np.array([0x7C00, 0xFC00, 0x7F80, 0xFF80], np.uint16)
        return np.concatenate([scalars(dtype), infinities.view(dtype)])
    return scalars(dtype)


@cache
def _few(dtype: DType) -> NDArray[Any]:
    if dtype == BOOL:
        return scalars(dtype)
    if dtype == FLOAT32:
        edges = [0, 1 << 31, 3, 0x80800001, 0x3DCCCCCD, 0xBF800000, 0x7F7FFFFF, 0xFF800000]
        return np.array([*edges, 0x7FC00001], np.uint32).view(dtype)
    bits = 8 * dtype.itemsize
    a, b, c = (n >> 64 - bits for n in words(bits, (6,)).view(np.uint64).tolist())
    numbers = [0, 1, -1, -7, bits - 1, bits, *RANGES[dtype], a, b >> bits // 4, c >> bits // 2]
    return np.array([n % 2**bits for n in numbers], f"<u{dtype.itemsize}").view(dtype)
