"""A model and the inputs that it is given, each with the hash that an oracle is stored under."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.evidence.format.documents import canonical
from samebits.plan import sha256_hex
from samebits.reference import ops

Inputs = Mapping[str, NDArray[Any]]

MOST_SEEDED_VALUES = 2**28

_PRECISIONS = {"DOUBLE": "fp64", "FLOAT": "fp32", "FLOAT16": "fp16", "BFLOAT16": "bf16"}
_INDEX_TYPES = ("UNDEFINED", "BOOL", "INT32", "INT64")


@dataclass(frozen=True)
class Subject:
    """`precision` names the number types that the model's file declares."""

    model: Path
    model_sha256: str
    precision: str
    inputs: Inputs = field(hash=False, repr=False)
    inputs_sha256: str

    @classmethod
    def load(cls, model: Path, inputs: Path | None) -> "Subject":
        """With no file of `inputs`, they are drawn from Philox."""
        if missing := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
            raise InputError(
                f"oracles need the package {missing[0]}: install samebits with its `oracle` extra"
            )
        proto, sha256 = _read_model(model)
        stored = {tensor.name for tensor in proto.graph.initializer}
        declared = {value.name: value.type.tensor_type for value in proto.graph.input}
        needed = {name: tensor for name, tensor in declared.items() if name not in stored}
        arrays = _read_inputs(inputs) if inputs else _seeded_inputs(model, needed)
        if not needed.keys() <= arrays.keys() <= declared.keys():
            raise InputError(
                f"{inputs}: it holds {', '.join(arrays) or 'nothing'}, but {model.name} takes "
                f"{', '.join(needed)}; save them by name: numpy.savez(FILE, name=array)"
            )
        described = {n: [a.dtype.name, a.shape, tensor_digest(a)] for n, a in arrays.items()}
        return cls(model, sha256, _precision(proto), arrays, sha256_hex(canonical(described)))


def tensor_digest(*tensors: NDArray[Any]) -> str:
    """The SHA-256 of the little-endian, row-major bytes of each in turn."""
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.astype(tensor.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()


def _read_model(path: Path) -> tuple[Any, str]:
    """A model that keeps weights in other files is hashed with them."""
    import onnx

    data = path.read_bytes()
    try:
        proto = onnx.load_model_from_string(data)
    except Exception as error:  # Protobuf's own error, which onnx does not export.
        raise InputError(f"{path}: not an ONNX model ({error})") from error
    if not proto.graph.output:
        raise InputError(f"{path}: not an ONNX model with outputs")
    hashes = [sha256_hex(data)]
    places = (entry for tensor in _tensors(proto) for entry in tensor.external_data)
    for name in sorted({entry.value for entry in places if entry.key == "location"}):
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"{path}: its weights are in {name}, outside the model's folder")
        with (path.parent / name).open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return proto, sha256_hex(" ".join(hashes).encode()) if hashes[1:] else hashes[0]


def _tensors(message: Any) -> Iterator[Any]:
    """Every stored tensor, wherever it is: in a graph, a subgraph, a function or an attribute."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for child in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _tensors(child)


def _precision(proto: Any) -> str:
    from onnx import TensorProto

    codes = {tensor.data_type for tensor in _tensors(proto)}
    codes |= {v.type.tensor_type.elem_type for v in (*proto.graph.input, *proto.graph.output)}
    names = [name for name, code in TensorProto.DataType.items() if code in codes]
    kept = [name for name in names if name not in _INDEX_TYPES] or names
    return "+".join(sorted(_PRECISIONS.get(name, name.lower()) for name in kept))


def _read_inputs(path: Path) -> Inputs:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: not a .npz file of arrays ({error}); see numpy.savez") from error
    return {n: np.asarray(a, a.dtype.newbyteorder("="), order="C") for n, a in arrays.items()}


def _seeded_inputs(model: Path, declared: Mapping[str, Any]) -> Inputs:
    """Input `i` is `uniform(shape, key=(i, 0)) - 0.5`, rounded to its type."""
    from onnx import TensorProto

    types = {TensorProto.FLOAT16: "f2", TensorProto.FLOAT: "f4", TensorProto.DOUBLE: "f8"}
    arrays = {}
    for index, (name, tensor) in enumerate(declared.items()):
        shape = tuple(size.dim_value for size in tensor.shape.dim)
        fixed = tensor.HasField("shape") and min(shape, default=1) > 0
        small = np.prod(shape, dtype=float) <= MOST_SEEDED_VALUES
        if not (fixed and small and tensor.elem_type in types):
            raise InputError(
                f"{model}: no values can be made up for its input {name}, which is not a float "
                f"tensor of a fixed shape and at most {MOST_SEEDED_VALUES} values; "
                "give --inputs FILE.npz"
            )
        values = ops.subtract(ops.uniform(shape, key=(index, 0)), 0.5)
        arrays[name] = values.astype(types[tensor.elem_type])
    return arrays
