"""ONNX's Backend API, which its conformance tests drive."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx.backend.base import namedtupledict

from samebits.errors import SamebitsError
from samebits.onnx.declaring import NEWEST_OPSET
from samebits.onnx.session import InferenceSession, Values
from samebits.runtime.choosing import quickest


class Prepared:
    """A model that is ready to run: ONNX's `BackendRep`."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Sequence[Any] | Mapping[str, Any] | Values, **_: Any) -> Any:
        """The inputs go in order or by name, and the outputs can be read in both ways."""
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [x.name for x in self.session.get_inputs()]
            names += [x.name for x in self.session.get_overridable_initializers()]
            names += [f"number {at + 1}" for at in range(len(names), len(given))]
            inputs = dict(zip(names, given, strict=False))
        outputs = namedtupledict("Outputs", [x.name for x in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


def _name(device: str) -> str:
    """ONNX's own names for devices are "CPU" and "CUDA". Any of samebits' will do too."""
    return "nvidia" if device.upper().startswith("CUDA") else device


def supports_device(device: str) -> bool:
    try:
        quickest(_name(device))
    except SamebitsError:
        return False
    return True


def is_compatible(model: Any, device: str = "CPU", **options: Any) -> bool:
    try:
        prepare(model, device, **options)
    except SamebitsError:
        return False
    return True


def prepare(model: Any, device: str = "CPU", *, seed: int = 0, **_: Any) -> Prepared:
    return Prepared(InferenceSession(model.SerializeToString(), device=_name(device), seed=seed))


def run_model(model: Any, inputs: Any, device: str = "CPU", **options: Any) -> Any:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: Any,
    inputs: Sequence[Values],
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int = NEWEST_OPSET,
    **options: Any,
) -> Any:
    make = onnx.helper
    given = dict(zip(filter(None, node.input), inputs, strict=True))
    described = [
        make.make_tensor_value_info(name, make.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    outputs = [make.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = make.make_graph([node], node.op_type, described, outputs)
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", opset_version)])
    return run_model(model, given, device, **options)
