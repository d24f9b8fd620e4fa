"""Run a GPU computation anywhere, get the same bytes, and hand someone signed evidence of it.

Names load when they are first used, so that importing the package costs nothing.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from samebits.arrays.array import Array as Array
    from samebits.arrays.base import Device as Device
    from samebits.arrays.devices import adapters as adapters
    from samebits.arrays.devices import device as device
    from samebits.arrays.functions import *  # noqa: F403
    from samebits.errors import SamebitsError as SamebitsError
    from samebits.model.api import Model as Model
    from samebits.model.receipt import read_receipt as read_receipt
    from samebits.suite.recording import record as record
    from samebits.verdicts.api import verify as verify
    from samebits.verdicts.verdict import NotVerified as NotVerified
    from samebits.verdicts.verdict import Verdict as Verdict

_NAMES = {
    "arrays.array": "Array",
    "arrays.base": "Device",
    "arrays.devices": "adapters device",
    "arrays.functions": "asarray attention digest exp layernorm matmul matmul_q16 maximum minimum "
    "philox rmsnorm rope sha256 sigmoid softmax sqrt sum uniform",
    "errors": "SamebitsError",
    "model.api": "Model",
    "model.receipt": "read_receipt",
    "suite.recording": "record",
    "verdicts.api": "verify",
    "verdicts.verdict": "NotVerified Verdict",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not _TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
