"""Run a GPU computation anywhere, get the same bytes, and hand someone signed evidence of it.

Names load when they are first used, so that importing the package costs nothing.
"""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from samebits import nn as nn
    from samebits.arrays.array import Array as Array
    from samebits.arrays.namespace import *  # noqa: F403
    from samebits.cases.recording import record as record
    from samebits.errors import SamebitsError as SamebitsError
    from samebits.model.api import Model as Model
    from samebits.model.receipt import read_receipt as read_receipt
    from samebits.runtime.choosing import adapters as adapters
    from samebits.runtime.choosing import device as device
    from samebits.runtime.device import Device as Device
    from samebits.verdicts.api import verify as verify
    from samebits.verdicts.verdict import NotVerified as NotVerified
    from samebits.verdicts.verdict import Verdict as Verdict

_NAMES = {
    "arrays.array": "Array",
    "runtime.device": "Device",
    "runtime.choosing": "adapters device",
    "errors": "SamebitsError",
    "model.api": "Model",
    "model.receipt": "read_receipt",
    "cases.recording": "record",
    "verdicts.api": "verify",
    "verdicts.verdict": "NotVerified Verdict",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not _TYPE_CHECKING:

    def _library() -> dict[str, object]:
        names = vars(_import_module(f"{__name__}.arrays.namespace"))
        return {name: value for name, value in names.items() if not name.startswith("_")}

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            value = getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
        elif name == "nn":
            value = _import_module(f"{__name__}.nn")
        elif name == "__all__":
            value = __dir__()
        # Python asks for a submodule here before it imports one, and tools ask for special names.
        elif name.startswith("_") or _find_spec(f"{__name__}.{name}") or name not in _library():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        else:
            value = _library()[name]
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted([*_HOMES, "nn", *_library()])
