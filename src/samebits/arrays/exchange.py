"""DLPack, through NumPy. NumPy has no bfloat16, so it is shown those values as uint16."""

import ctypes
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BFLOAT16
from samebits.errors import InputError

# From dlpack.h: the host as a device, and the codes of two kinds of type.
HOST = (1, 0)
_UINT, _BFLOAT = 1, 4


class _Tensor(ctypes.Structure):
    """How a `DLTensor` begins."""

    _fields_: ClassVar[Any] = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    ]


class _Versioned(ctypes.Structure):
    _fields_: ClassVar[Any] = [
        ("version", ctypes.c_uint32 * 2),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    ]


def _tensor(capsule: Any) -> _Tensor:
    function, api = ctypes.PYFUNCTYPE, ctypes.pythonapi
    name = function(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    pointer = function(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer(("PyCapsule_GetPointer", api))(capsule, name)
    return _Tensor.from_address(address + _Versioned.tensor.offset * (name != b"dltensor"))


def exported(values: NDArray[Any], **options: Any) -> Any:
    """A capsule that owns the values."""
    options = {name: value for name, value in options.items() if value is not None}
    if values.dtype != BFLOAT16:
        return values.__dlpack__(**options)
    capsule = values.view(np.uint16).__dlpack__(**options)
    _tensor(capsule).code = _BFLOAT
    return capsule


class _Source:
    def __init__(self, x: Any) -> None:
        self.x, self.is_bfloat16 = x, False

    def __dlpack__(self, **options: Any) -> Any:
        if self.x.__dlpack_device__()[0] != HOST[0]:
            options["dl_device"] = HOST
        capsule = self.x.__dlpack__(**options)
        if ((tensor := _tensor(capsule)).code, tensor.bits) == (_BFLOAT, 16):
            tensor.code, self.is_bfloat16 = _UINT, True
        return capsule


def imported(x: Any) -> NDArray[Any]:
    """Another library's values on the host. They may share its memory."""
    if not hasattr(x, "__dlpack__"):
        raise InputError(f"this {type(x).__name__} has no __dlpack__: use sb.asarray")
    source: Any = _Source(x)
    values = np.from_dlpack(source)
    return values.view(BFLOAT16) if source.is_bfloat16 else values
