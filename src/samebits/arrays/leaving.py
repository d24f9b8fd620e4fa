"""What NumPy's functions do with an array: they read it back, and its bits are then NumPy's."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from samebits.arrays.nesting import flatten, unflatten
from samebits.dtypes import BFLOAT16, FLOAT32

# These would hand the array to a ufunc, which refuses it.
_REDUCERS = {np.sum, np.prod, np.max, np.min, np.amax, np.amin, np.ptp, np.any, np.all}

# These give floats, but only move or choose them.
_EXACT = """
    amax amin append array_split astype atleast_1d atleast_2d atleast_3d block broadcast_arrays
    broadcast_to choose clip column_stack compress concatenate copy delete diag diagonal dstack
    empty_like expand_dims extract flip fliplr flipud full_like hsplit hstack insert max meshgrid
    min moveaxis nanmax nanmin ones_like pad partition ravel repeat reshape resize roll rot90 select
    sort split squeeze stack swapaxes take take_along_axis tile transpose tril triu unique vsplit
    vstack where zeros_like
"""


def in_numpy(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], ours: type[Any]
) -> Any:
    """The result that NumPy would give unasked, with a warning if it may have rounded."""

    def shown(x: Any) -> Any:
        if not isinstance(x, ours):
            return x
        if x.dtype == BFLOAT16:  # NumPy would take its bits for the values.
            x = x.astype(FLOAT32)
        return np.asarray(x) if function in _REDUCERS else x

    leaves: list[Any] = []
    structure = flatten((args, kwargs), leaves)
    args, kwargs = unflatten(structure, map(shown, leaves))
    result = getattr(function, "_implementation", function)(*args, **kwargs)
    parts = result if isinstance(result, tuple) else [result]
    floats = any(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc" for x in parts)
    if floats and function.__name__ not in _EXACT.split():
        warnings.warn(
            f"{function.__module__}.{function.__name__} computes by NumPy's rules, so its bits can "
            "differ between machines: use samebits' own function, or say np.asarray(x) to leave",
            stacklevel=3,
        )
    return result
