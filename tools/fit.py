"""Fits the polynomials of `ops/scalar/coefficients.py`: `python tools/fit.py NAME...` prints them.

A released function's coefficients are its definition. Another BLAS may move a last digit here.
"""

import math
import sys
import textwrap
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Curve = Callable[[Reals], Reals]

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


class Fit(NamedTuple):
    """A polynomial near `target` from `low` to `high`, where an error counts `weight` times."""

    terms: int
    low: float
    high: float
    target: Curve
    weight: Curve


def odd(terms: int, most: float, f: Curve) -> Fit:
    """P in f(x) = x + x³·P(x²), up to `most`, by relative error."""
    return Fit(
        terms, 1e-6, most**2, lambda z: (f(z**0.5) / z**0.5 - 1) / z, lambda z: z**1.5 / f(z**0.5)
    )


def _erfc_exponent(t: Reals) -> Reals:
    x = 1.25 * (1 + t) / (1 - t)
    return np.log(erfc(x) * (1 + 2 * x)) + x * x


def _quantile(w: Reals) -> Reals:
    """z/x, where a normal value is within ±z with probability x, and w is -ln(1 - x²)."""
    x = np.sqrt(-np.expm1(-w))
    return np.asarray(-np.vectorize(NormalDist().inv_cdf)(np.exp(-w) / (1 + x) / 2) / x)


FITS = {
    "EXP": Fit(5, -0.3467, 0.3467, lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.exp(r)),
    "LOG": Fit(8, -0.293, 0.4143, lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f)),
    "EXPM1": Fit(6, -0.3467, 0.3467, lambda r: (np.expm1(r) - r) / r**2, np.abs),
    "EXP2": Fit(6, -0.5, 0.5, lambda r: (2**r - 1) / r, lambda r: r / 2**r),
    "LOG1P": Fit(9, -0.293, 0.4143, lambda f: (np.log1p(f) - f) / f**2, np.abs),
    "POW": Fit(
        3, 1e-4, 0.0295, lambda z: ((np.arctanh(z**0.5) / z**0.5 - 1) / z - 1 / 3) / z, np.square
    ),
    "SINH": odd(3, 0.3467, np.sinh),
    "COSH": Fit(3, 1e-6, 0.1203, lambda z: (np.cosh(z**0.5) - 1) / z, np.abs),
    "TANH": odd(5, 0.625, np.tanh),
    "ASINH": odd(5, 0.5, np.arcsinh),
    "SIN": odd(3, 0.7854, np.sin),
    "COS": Fit(3, 1e-4, 0.6169, lambda z: (np.cos(z**0.5) - 1 + z / 2) / z**2, np.square),
    "ASIN": odd(5, 0.5, np.arcsin),
    "ATAN": odd(6, 0.5, np.arctan),
    "ERF": Fit(7, 0, 1, lambda z: erf(z**0.5) / z**0.5 - 1, np.ones_like),
    "ERF_TAIL": Fit(7, 1, 4, lambda x: np.log(erfc(x)) / x + 1, lambda x: x * erfc(x)),
    "BELL": Fit(6, -0.7, 0.82, lambda r: np.expm1(-r / 2) / r, lambda r: r * np.exp(r / 2)),
    "ERFC": Fit(13, -1, 0.781, _erfc_exponent, np.ones_like),
    "NORMAL": Fit(9, -2.5, 2.5, lambda t: _quantile(t + 2.5), np.ones_like),
    "NORMAL_TAIL": Fit(11, -1.27, 1.14, lambda t: _quantile((t + 3.5) ** 2), np.ones_like),
}


def minimax(columns: Reals, wanted: Reals) -> Reals:
    """Lawson's iteration: least squares, with ever more say for the points that fit worst."""
    say = np.ones(len(wanted))
    for _ in range(200):
        solution = np.linalg.lstsq(columns * np.sqrt(say)[:, None], wanted * np.sqrt(say))[0]
        say *= np.abs(columns @ solution - wanted) + 1e-30
        say /= say.sum()
    return solution


def nodes(low: float, high: float) -> Reals:
    return low + (high - low) * (1 - np.cos(np.pi * (np.arange(600) + 0.5) / 600)) / 2


def rounded(columns: Reals, rest: Reals) -> tuple[list[np.float32], float]:
    """Each column's coefficient, and the worst error. Each makes up for the roundings before it."""
    found = []
    for at in range(columns.shape[1]):
        found.append(np.float32(minimax(columns[:, at:], rest)[0]))
        rest = rest - float(found[-1]) * columns[:, at]
    return found, float(np.abs(rest).max())


def polynomial(fit: Fit) -> tuple[list[np.float32], float]:
    x = nodes(fit.low, fit.high)
    columns = np.vander(x, fit.terms, increasing=True) * fit.weight(x)[:, None]
    found, error = rounded(columns, fit.target(x) * fit.weight(x))
    return found[::-1], error


def normal_tail() -> tuple[list[np.float32], float]:
    """N's five coefficients and D's six, in Φ(-x) = e^(-x²/2)·N(x)/D(x). They end in 1/2 and 1."""
    t = nodes(0, 14.5 / 17.5)
    x = 3 * t / (1 - t)
    ratio, powers = erfc(x / 2**0.5) / 2 * np.exp(x * x / 2), np.vander(x, 6)[:, :5]
    # N - ratio·D is linear in the coefficients, and the last round's D makes it a relative error.
    columns, below = np.hstack([powers[:, 1:], -ratio[:, None] * powers]), (1 + x / 2) ** 5
    for _ in range(4):
        found, error = rounded(columns / (ratio * below)[:, None], (ratio - 0.5) / (ratio * below))
        below = powers @ np.array(found[4:], float) + 1
    return [*found[:4], np.float32(0.5), *found[4:], np.float32(1)], error


if __name__ == "__main__":
    for name in sys.argv[1:] or [*FITS, "GELU"]:
        coefficients, error = normal_tail() if name == "GELU" else polynomial(FITS[name])
        print(f"# Within 2^{np.log2(error):.1f}.")
        line = f"{name} = ({', '.join(map(str, coefficients))})"
        print(textwrap.fill(line, 100, subsequent_indent=" " * (len(name) + 4)))
