"""Where to cut a row of whole weights, so that those which are kept add up to enough."""

import numpy as np
from numpy.typing import NDArray

from samebits.reference.words import Words


def cutoff(weights: Words, enough: NDArray[np.int64], *, counted: bool) -> Words:
    """For each row, the greatest weight such that it and those above it have `enough` in all.

    They are added up, or `counted`. Zeros take no part, and the result is 0 if there is no such
    weight, or if `enough` is not positive.
    """
    found = np.zeros(len(weights), np.uint32)
    for at in np.flatnonzero(enough > 0):
        falling = np.sort(weights[at][weights[at] > 0])[::-1]
        sums = np.arange(1, len(falling) + 1) if counted else np.cumsum(falling, dtype=np.int64)
        if (place := np.searchsorted(sums, enough[at])) < len(falling):
            found[at] = falling[place]
    return found
