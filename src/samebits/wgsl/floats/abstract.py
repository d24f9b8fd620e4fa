"""Abstract floats: literals with no suffix, and the constants made of them. They are binary64.

No machine's own `sin` or `pow` reaches a constant. Here is what IEEE 754 defines exactly, and the
powers and logarithms, which can leave f32's range and so are worked out in decimal.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from samebits.reference.words import from_bits, to_f32

_LITERAL = re.compile(
    r"0x(?P<whole>[0-9a-f]*)\.?(?P<part>[0-9a-f]*)(?:p(?P<twos>[-+]?\d+)[fh]?)?"
    r"|(?P<digits>\d*)\.?(?P<places>\d*)(?:e(?P<tens>[-+]?\d+))?[fh]?"
)
LONGEST_LITERAL = 1200


def exact_value(literal: str) -> tuple[Fraction, str]:
    """A float literal's value, and its suffix. An exponent far out of range is brought nearer."""
    match = _LITERAL.fullmatch(literal := literal.lower())
    assert match
    power = max(-8000, min(int(match["twos"] or match["tens"] or 0), 8000))
    suffix = literal[-1] if literal[-1] in "fh" and (match["twos"] or "x" not in literal) else ""
    if "x" in literal:
        scale = Fraction(2) ** (power - 4 * len(match["part"]))
        return int(match["whole"] + match["part"], 16) * scale, suffix
    scale = Fraction(10) ** (power - len(match["places"]))
    return int(match["digits"] + match["places"]) * scale, suffix


def bits_of(number: float | Fraction) -> int:
    """Of the nearest f32, ties to even."""
    return int(to_f32(number).view(np.uint32))


def number_of(bits: int) -> float:
    return float(from_bits(bits))


def is_finite(bits: int) -> bool:
    return bits & 0x7F800000 != 0x7F800000


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x)


def _in_decimal(rule: Callable[..., Decimal]) -> Callable[..., float]:
    return lambda *numbers: float(rule(*map(Decimal.from_float, numbers)))


_DIGITS = Context(prec=40, rounding=ROUND_HALF_EVEN, Emin=-9999, Emax=9999, traps=[])

RULES: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda a, b: a - b * _whole(math.trunc)(a / b),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "unary -": operator.neg,
    "to bool": bool,
    "to i32": lambda x: max(-(2**31), min(int(x), 2**31 - 1)) % 2**32,
    "to u32": lambda x: max(0, min(int(x), 2**32 - 1)),
    "abs": abs,
    "min": min,
    "max": max,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "sign": lambda x: float((x > 0) - (x < 0)),
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "trunc": _whole(math.trunc),
    "round": _whole(round),
    "sqrt": math.sqrt,
    "inverseSqrt": _in_decimal(lambda x: _DIGITS.divide(1, _DIGITS.sqrt(x))),
    "exp": _in_decimal(_DIGITS.exp),
    "exp2": _in_decimal(lambda x: _DIGITS.power(2, x)),
    "log": _in_decimal(_DIGITS.ln),
    "log2": _in_decimal(lambda x: _DIGITS.divide(_DIGITS.ln(x), _DIGITS.ln(2))),
    "pow": _in_decimal(lambda x, y: _DIGITS.power(x, y) if y else Decimal(1)),
}
