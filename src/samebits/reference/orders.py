"""The orders of summation, and the matrix product, which is a chain."""

from typing import Any

import numpy as np

from samebits.reference.words import Floats

LANES = 64

# Values in one tile of a product: a tile and its terms stay in a core's cache.
_TILE = 1 << 15


def _chain(terms: Floats, axis: int) -> Floats:
    # NumPy regroups a reduction by `add`, but may not regroup one by `subtract`; and in IEEE 754
    # `s - (-t)` is `s + t`.
    return np.asarray(np.subtract.reduce(-terms, axis=axis, initial=np.float32(0)))


def _lanes(x: Floats) -> Floats:
    """Term `j` goes to lane `(j + 63) mod 64`. Padding by +0 is safe: no chain ends at -0."""
    *batch, length = x.shape
    steps = -(-length // LANES)
    padded = np.zeros((*batch, steps * LANES), np.float32)
    padded[..., :length] = x
    return np.roll(_chain(padded.reshape(*batch, steps, LANES), -2), -1, axis=-1)


def _halve(p: Floats) -> Floats:
    while (half := p.shape[-1] // 2) > 0:
        p = p[..., :half] + p[..., half:]
    return p


def row_sums(x: Floats, order: str) -> Floats:
    """The sum of each row in the named order, with the last axis kept at length 1."""
    if order == "chain":
        return _chain(x, -1)[..., None]
    lanes = _lanes(x)
    if order == "tree":
        return _halve(lanes)
    return _halve(lanes[..., : LANES // 2]) + _halve(lanes[..., LANES // 2 :])


def product(a: Floats, b: Floats) -> Floats:
    """`a @ b`, each value a chain over the inner index."""
    (rows, _), (_, columns) = a.shape, b.shape
    if rows > columns:
        # NumPy is quick along a long last axis, and multiplication commutes.
        return product(b.T, a.T).T
    c = np.zeros((rows, columns), np.float32)
    width = _even_part(columns, _TILE // 8)
    height = _even_part(rows, _TILE // width)
    with np.errstate():
        # With its usual buffer NumPy copies broadcast rows together, which halves the speed.
        np.setbufsize(128)
        for left in range(0, columns, width):
            panel = b[:, left : left + width]
            if panel.strides[1] != panel.itemsize:
                panel = panel.copy()
            for top in range(0, rows, height):
                c[top : top + height, left : left + width] = _tile(a[top : top + height], panel)
    return c


def _even_part(length: int, most: int) -> int:
    """The size of the fewest near-equal parts of `length` that are no longer than `most`."""
    return -(-length // -(-length // most)) if length else 1


def _tile(a: Floats, b: Floats) -> Floats:
    total: Any = np.zeros((len(a), b.shape[1]), np.float32)
    depth = _TILE // total.size
    if depth < 4:
        term = np.empty_like(total)
        for column, row in zip(a.T[:, :, None], b, strict=True):
            total += np.multiply(column, row, out=term)
        return np.asarray(total)
    # A small tile takes many terms a step, or the cost of calling NumPy would outweigh the work.
    negated = -a.T[:, :, None]
    terms = np.empty((depth + 1, *total.shape), np.float32)
    for start in range(0, len(b), depth):
        rows = b[start : start + depth, None]
        terms[0] = total
        np.multiply(negated[start : start + depth], rows, out=terms[1 : len(rows) + 1])
        np.subtract.reduce(terms[: len(rows) + 1], axis=0, out=total)
    return np.asarray(total)
