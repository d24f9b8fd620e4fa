"""Fits the polynomials of `ops/scalar/coefficients.py`: `python tools/fit.py NAME...` prints them.

A released function's coefficients are its definition. Another BLAS may move a last digit here.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


class Fit(NamedTuple):
    """A polynomial near `target` from `low` to `high`, where an error counts `weight` times."""

    terms: int
    low: float
    high: float
    target: Callable[[Reals], Reals]
    weight: Callable[[Reals], Reals]


FITS = {
    "EXP": Fit(5, -0.3467, 0.3467, lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.exp(r)),
    "LOG": Fit(8, -0.293, 0.4143, lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f)),
}


def minimax(columns: Reals, wanted: Reals) -> Reals:
    """Lawson's iteration: least squares, with ever more say for the points that fit worst."""
    say = np.ones(len(wanted))
    for _ in range(200):
        solution = np.linalg.lstsq(columns * np.sqrt(say)[:, None], wanted * np.sqrt(say))[0]
        say *= np.abs(columns @ solution - wanted) + 1e-30
        say /= say.sum()
    return solution


def fitted(fit: Fit) -> tuple[list[np.float32], float]:
    """The coefficients, highest power first, and the worst error. Each makes up for those below."""
    x = fit.low + (fit.high - fit.low) * (1 - np.cos(np.pi * (np.arange(600) + 0.5) / 600)) / 2
    columns = np.vander(x, fit.terms, increasing=True) * fit.weight(x)[:, None]
    rest, found = fit.target(x) * fit.weight(x), []
    for power in range(fit.terms):
        found.append(np.float32(minimax(columns[:, power:], rest)[0]))
        rest = rest - float(found[-1]) * columns[:, power]
    return found[::-1], float(np.abs(rest).max())


if __name__ == "__main__":
    for name in sys.argv[1:] or FITS:
        coefficients, error = fitted(FITS[name])
        print(f"# Within 2^{np.log2(error):.1f}.")
        print(f"{name} = ({', '.join(map(str, coefficients))})")
