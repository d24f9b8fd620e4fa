"""Restates a function for an adapter, whose float comparisons cannot be trusted at the edges."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from samebits.dtypes import FLOAT32
from samebits.scalar.evaluation import IN_NUMPY
from samebits.scalar.function import Function, listed
from samebits.scalar.terms import OPERATIONS, Term, constant
from samebits.scalar.values import NAN, Bool, Float, Int, Value, select

_SIGN, _INFINITY = 0x80000000, 0x7F800000
_SUMS = ("f_add", "f_subtract")


@lru_cache(1024)
def for_adapters(function: Function) -> Function:
    """With no `f_less`, `f_equal` or `f_negate`, and no integer step on constants alone."""
    terms: list[Term] = []
    for op, args, number, unguarded in function.steps:
        terms.append(Term(op, *[terms[at] for at in args], number=number, unguarded=unguarded))
        if op in ("f_less", "f_equal", "f_negate"):
            terms[-1] = _in_integers(terms[-1]).terms[0]
    steps, results = listed([terms[at] for at in function.results])
    terms = []
    for op, args, number, unguarded in steps:
        term = Term(op, *[terms[at] for at in args], number=number, unguarded=unguarded)
        terms.append(_shielded(term) if unguarded and op in _SUMS else _folded(term))
    steps, results = listed([terms[at] for at in results])
    return replace(function, steps=steps, results=results)


def _shielded(term: Term) -> Term:
    """A pinned sum is a·1 + b, which Mesa regroups if b's own step shares a factor with a·1.

    That is so if b is a sum, or a product with a. Then they change places, or b becomes b·1.
    """
    a, b = term.args
    orders = [(a, b), (b, a)] if term.op == "f_add" else [(a, b)]
    # A constant 1 would take the place of the pin's own, and leave NVIDIA a plain sum.
    for left, right in sorted(orders, key=lambda order: order[0].op == "constant"):
        if right.op not in _SUMS and not (right.op == "f_multiply" and left in right.args):
            return Term(term.op, left, right, unguarded=True)
    apart = Term("f_multiply", b, constant(0x3F800000), unguarded=True)
    return Term(term.op, a, apart, unguarded=True)


def _folded(term: Term) -> Term:
    if OPERATIONS[term.op] != "ww->w" or term.op.startswith("f_"):
        return term
    if any(arg.op != "constant" for arg in term.args):
        return term
    return constant(int(IN_NUMPY[term.op](*np.array([[x.number] for x in term.args], "u4"))[0]))


def _in_integers(term: Term) -> Value:
    a, b = (Float(FLOAT32, arg) for arg in (term.args[0], term.args[-1]))
    if term.op == "f_negate":
        flipped = (a.bits ^ _SIGN).as_float
        return flipped if term.unguarded else select(a.is_nan, NAN, flipped)
    if term.op == "f_equal":
        return ((a.bits == b.bits) & ~b.is_nan) | ((a.bits | b.bits) << 1 == 0)
    left, right = term.args
    if _is_number(right):
        return _below(a.bits, right.number)
    if _is_number(left):
        return _below(b.bits ^ _SIGN, left.number ^ _SIGN)
    return (_key(a) < _key(b)) & ~(a.is_nan | b.is_nan)


def _is_number(term: Term) -> bool:
    return term.op == "constant" and term.number & ~_SIGN <= _INFINITY


def _below(x: Int, bound: int) -> Bool:
    """As bits, negative floats rise from -0 to -inf, and their NaNs come after."""
    if 0 < bound < _SIGN:
        return (x.signed < bound) & (x <= _SIGN | _INFINITY)
    return x - ((bound | _SIGN) + 1) < _INFINITY - (bound & ~_SIGN)


def _key(x: Float) -> Int:
    """An integer that rises with the value, and is 0 for either zero."""
    size = abs(x).bits.signed
    return select(x.bits.signed < 0, -size, size)
