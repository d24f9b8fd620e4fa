"""Checks that depend on values. As on CUDA, a failure is reported at the next read."""

import numpy as np

from samebits.arrays import reductions
from samebits.arrays.array import Array, cast
from samebits.dtypes import UINT32
from samebits.graph.layout import dense
from samebits.torch.recording import Value
from samebits.torch.storage import tensor_of
from samebits.torch.tracing import current, read, write

_FAULTS: dict[str, tuple[type[Exception], str]] = {
    "index": (IndexError, "an index is out of range"),
    "target": (IndexError, "a loss has a target that is not one of its classes"),
    "division": (RuntimeError, "ZeroDivisionError: an integer is divided by zero"),
    "chance": (RuntimeError, "a probability is negative, too large or not a number"),
    "assertion": (RuntimeError, "an assertion about a tensor's values is false"),
}

# It has a bit for each kind of fault.
_flags = tensor_of(np.zeros(1, UINT32))
_checked: Value = _flags.untyped_storage().value


def refuse(kind: str, wrong: Array) -> None:
    """While a call is traced: it is a fault if any of these holds."""
    if wrong.size:
        flags = current().borrow(_flags)
        found = cast(reductions.any(wrong), UINT32) << list(_FAULTS).index(kind)
        write(flags, read(flags) | found)


def report() -> None:
    """Raises the first kind of fault that there has been since this was last called."""
    global _checked
    storage = _flags.untyped_storage()
    if storage.value is _checked:
        return
    flags = int(storage.value.read(dense(())))
    _checked = storage.value = Value.of(np.zeros(1, UINT32)) if flags else storage.value
    for bit, (error, message) in enumerate(_FAULTS.values()):
        if flags >> bit & 1:
            raise error(f"{message}, in a call on samebits since a value was last read")
