"""A row's inputs are of the kind that its name says."""

import numpy as np
import pytest

from samebits.bench import data


@pytest.mark.parametrize(("shape", "axis"), [((8, 3), 0), ((8, 2, 3), 0), ((1, 2, 8, 3), 2)])
def test_padding_clears_the_last_quarter_of_the_tokens(shape, axis):
    tokens = np.moveaxis(data._padded(np.ones(shape, np.float32)), axis, 0)
    assert tokens[:6].all() and not tokens[6:].any()
