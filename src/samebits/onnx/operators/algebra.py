"""What is built from matrix products, and the determinant."""

import itertools
import math
import re
from collections import Counter

import numpy as np

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import INT64
from samebits.errors import InputError
from samebits.graph.layout import Layout
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import operator
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.products import matmul

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")

# An array, and a letter for each of its axes.
Term = tuple[Array, str]


def _spelled(term: str, dots: int) -> str:
    """The axes of an ellipsis get letters that no equation has, counted from the last."""
    return term.replace("...", "".join(chr(0x100 + at) for at in reversed(range(dots))))


def _diagonal(x: Array, letters: str) -> Term:
    sizes: dict[str, int] = {}
    strides = dict.fromkeys(letters, 0)
    for letter, size, stride in zip(letters, x.shape, x._layout.strides, strict=True):
        if sizes.setdefault(letter, size) != size:
            raise InputError(f"the letter {letter} stands for two sizes in {x.shape}")
        strides[letter] += stride
    layout = Layout.of(list(sizes.values()), list(strides.values()), x._layout.offset)
    return x._viewed(layout), "".join(sizes)


def _arranged(term: Term, wanted: str) -> Array:
    """Summed over its other letters."""
    x, letters = term
    if lone := tuple(at for at, letter in enumerate(letters) if letter not in wanted):
        x, letters = sb.sum(x, lone, dtype=x.dtype), "".join(c for c in letters if c in wanted)
    return sb.permute_dims(x, [letters.index(letter) for letter in wanted])


def _contracted(left: Term, right: Term, needed: str) -> Term:
    def letters(term: Term, other: Term, shared: bool, kept: bool) -> str:
        return "".join(c for c in term[1] if (c in other[1], c in needed) == (shared, kept))

    batch, inner = letters(left, right, True, True), letters(left, right, True, False)
    rows, columns = letters(left, right, False, True), letters(right, left, False, True)
    a, b = _arranged(left, batch + rows + inner), _arranged(right, batch + columns + inner)
    first, last = len(batch), len(inner)
    depth = sb.broadcast_shapes(a.shape[a.ndim - last :], b.shape[b.ndim - last :])
    own = [x.shape[first : x.ndim - last] for x in (a, b)]
    a, b = (
        sb.broadcast_to(x, (*x.shape[: x.ndim - last], *depth)).reshape(
            *x.shape[:first], math.prod(sizes), math.prod(depth)
        )
        for x, sizes in zip((a, b), own, strict=True)
    )
    y = matmul(a, b.mT) if inner else a * b.mT
    return y.reshape((*y.shape[:first], *own[0], *own[1])), batch + rows + columns


@operator("Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    """Operands are taken in from the left, each by one product, after summing its lone letters."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    spellings = given.split(",")
    if len(spellings) != len(operands) or not all(map(_TERM.fullmatch, [*spellings, result])):
        raise InputError(f"{equation!r} is not an equation for {len(operands)} operands")
    dots = [
        x.ndim - len(each.replace("...", "")) for x, each in zip(operands, spellings, strict=True)
    ]
    if any(n < 0 or (n and "..." not in each) for n, each in zip(dots, spellings, strict=True)):
        raise InputError(f"{equation!r} does not fit the shapes {[x.shape for x in operands]}")
    if not arrow:
        counts = Counter(filter(str.isalpha, given))
        result = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    result = _spelled(result, max(dots))
    terms = list(map(_diagonal, operands, map(_spelled, spellings, dots)))
    last = {letter: at for at, (_, letters) in enumerate(terms) for letter in letters}
    if len(set(result)) < len(result) or set(result) - last.keys():
        raise InputError(f"the result of {equation!r} has a letter twice, or one of its own")
    whole = terms[0]
    for at, term in enumerate(terms[1:], 1):
        whole = _contracted(whole, term, result + "".join(c for c in last if last[c] > at))
    return _arranged(whole, result)


@operator("GroupedMatMul", packed=True)
def grouped_matmul(
    x: Array,
    weights: Array,
    groups: Array,
    bias: Array | None = None,
    *,
    transB: int = 0,
    run: Run,
) -> Array:
    """The groups are read back, so that each has one product, of its own rows alone."""
    weights, (rows, each) = weights.mT if transB else weights, groups.shape
    chosen = np.asarray(groups).reshape(-1)
    if rows != len(x) or ((chosen < 0) | (chosen >= len(weights))).any():
        raise InputError(f"it needs groups from 0 to {len(weights) - 1}, for each of {len(x)} rows")
    order = np.argsort(chosen, kind="stable").astype(INT64)
    used, starts = np.unique(chosen[order], return_index=True)
    run.count_nodes(len(used))
    ordered, parts = sb.take(x, order // max(each, 1), axis=0), [sb.zeros((0, weights.shape[2]))]
    for group, ends in zip(used.tolist(), itertools.pairwise([*starts, len(order)]), strict=True):
        y = matmul(ordered[slice(*ends)], weights[group])
        parts.append(y if bias is None else y + bias[group])
    y = sb.take(sb.concat(parts), np.argsort(order).astype(INT64), axis=0)
    return y.reshape(rows, each, weights.shape[2])


@operator("Det")
def determinant(x: Array, *, run: Run) -> Array:
    """Gauss's elimination. Each pivot is the first of the largest that is left in its column."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise InputError(f"it needs square matrices, not {x.shape}")
    run.count_nodes(16 * x.shape[-1])
    product = sb.ones((*x.shape[:-2], 1, 1))
    for left in range(x.shape[-1], 0, -1):
        best = sb.argmax(abs(x[..., :1]), -2, keepdims=True)
        row = sb.take_along_axis(x, best, axis=-2)
        rest = sb.where(sb.equal(counting(left, 0, 2), best), x[..., :1, :], x)[..., 1:, :]
        pivot = row[..., :1]
        product = product * sb.where(best > 0, -pivot, pivot)
        x = rest[..., 1:] - sb.where(sb.equal(pivot, 0), 0, rest[..., :1] / pivot) * row[..., 1:]
    return product[..., 0, 0]
