"""ONNX's types and stored tensors, as NumPy's."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from samebits import dtypes
from samebits.dtypes import DType
from samebits.errors import InputError
from samebits.onnx.reading import Bytes
from samebits.reference import shapes

# By ONNX's numbers for them.
DTYPES: dict[int, DType] = {
    1: dtypes.FLOAT32,
    2: dtypes.UINT8,
    3: dtypes.INT8,
    6: dtypes.INT32,
    7: dtypes.INT64,
    9: dtypes.BOOL,
    10: dtypes.FLOAT16,
    12: dtypes.UINT32,
    16: dtypes.BFLOAT16,
}


def type_name(number: int) -> str:
    """As ONNX spells it: `float`, `int64`, `double`."""
    known = number in onnx.TensorProto.DataType.values()
    return str(onnx.TensorProto.DataType.Name(number)).lower() if known else f"number {number}"


def values_of(
    tensor: Any, large: Mapping[bytes, Bytes], read: Callable[[str], Bytes]
) -> NDArray[Any]:
    """Of a tensor whose type is in `DTYPES`. `read` gives a file of external data."""
    dtype, shape = DTYPES[tensor.data_type], shapes.sizes(tensor.dims)
    size = math.prod(shape) * dtype.itemsize
    data: Any
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        about = {entry.key: entry.value for entry in tensor.external_data}
        start = shapes.whole("its offset", int(about.get("offset", 0)))
        length = shapes.whole("its length", int(about.get("length", size)))
        data = read(about.get("location", ""))[start:][:length]
    elif tensor.HasField("raw_data"):
        data = large.get(tensor.raw_data, tensor.raw_data)
    else:
        data = onnx.numpy_helper.to_array(tensor).tobytes()
    if len(data) != size:
        raise InputError(f"it has {len(data)} bytes, and its shape {shape} needs {size}")
    values = np.require(np.frombuffer(data, dtype), requirements=["A", "W"]).reshape(shape)
    return np.asarray(values.view(np.uint8) != 0) if dtype == dtypes.BOOL else values
