"""Checks a whole model before any of it runs, and puts its nodes in order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import onnx
from google.protobuf.message import DecodeError

from samebits.dtypes import FLOAT32, DType
from samebits.errors import InputError
from samebits.onnx.bodies import Body, Call, Weight, reads, with_lifetimes
from samebits.onnx.declaring import NEWEST_OPSET, OLDEST_OPSET, Operator, find
from samebits.onnx.doubles import fold_doubles
from samebits.onnx.files import ModelFiles
from samebits.onnx.limits import MOST_NESTING, MOST_NODES, MOST_SHARING
from samebits.onnx.reading import Bytes
from samebits.onnx.tensors import DTYPES, type_name, values_of


class Unsupported(InputError):
    """A well-formed model needs what samebits lacks. `needs` names each such thing."""

    def __init__(self, model: str, needs: Mapping[str, int]) -> None:
        self.needs = sorted(needs)
        lines = [f"  {need}" + f" ({needs[need]} times)" * (needs[need] > 1) for need in self.needs]
        super().__init__("\n".join([f"{model}: samebits does not support", *lines]))


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as ONNX Runtime describes one. A free size is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None] | None
    dtype: DType | None = None


@dataclass(frozen=True)
class Model:
    """`optional` are the inputs that have a stored value. `weights` has those of every body."""

    body: Body
    inputs: Sequence[NodeArg]
    optional: Sequence[NodeArg]
    outputs: Sequence[NodeArg]
    weights: Sequence[Weight]
    metadata: Mapping[str, Any]


def import_model(files: ModelFiles, version: int) -> Model:
    """By that version of the operators' definitions."""
    data, large = files.read_model()
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        raise InputError(
            f"{files.name}: not a whole ONNX file. Download it again (a git clone needs "
            "`git lfs pull`), or export a model of another format to ONNX"
        ) from None
    if not proto.graph.output or not proto.opset_import:
        raise InputError(f"{files.name}: not a whole ONNX model: it has no outputs, or no opset")
    importer = _Importer(proto, version)
    try:
        body = importer.graph(proto.graph, _Place(_opset(proto.opset_import), {}, 0), nested=False)
        if importer.needs:
            raise Unsupported(files.name, importer.needs)
        weights = list(importer.read_weights(files, large))
    except Unsupported:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{files.name}: {str(error).removeprefix(f'{files.name}: ')}") from error
    described = list(map(_node_arg, proto.graph.input))
    metadata = {
        "producer_name": proto.producer_name,
        "graph_name": proto.graph.name,
        "domain": proto.domain,
        "description": proto.doc_string,
        "graph_description": proto.graph.doc_string,
        "version": proto.model_version,
        "custom_metadata_map": {entry.key: entry.value for entry in proto.metadata_props},
    }
    return Model(
        body,
        [x for x in described if x.name not in body.weights],
        [x for x in described if x.name in body.weights],
        list(map(_node_arg, proto.graph.output)),
        weights,
        metadata,
    )


class _Place(NamedTuple):
    """Where a node stands: its opset, the attributes of its function's call, and how deep."""

    opset: int
    attributes: Mapping[str, Any]
    depth: int


class _Importer:
    def __init__(self, model: Any, version: int) -> None:
        self._version = version
        self.needs: Counter[str] = Counter()
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._tensors: dict[int, tuple[Any, Weight]] = {}
        self._nodes = 0
        opset = _opset(model.opset_import)
        if opset > NEWEST_OPSET:
            self.needs[f"the opset {opset}: the newest is {NEWEST_OPSET}"] += 1
        for value in (*model.graph.input, *model.graph.output):
            if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
                self.needs[f"an input or output of {kind.replace('_', ' ')}"] += 1

    def read_weights(self, files: ModelFiles, large: Mapping[bytes, Bytes]) -> Iterator[Weight]:
        external = 0
        for tensor, weight in self._tensors.values():
            try:
                weight.values = values_of(tensor, large, files.read_beside)
            except (ValueError, TypeError) as error:
                cause = str(error).removeprefix(f"{files.name}: ")
                raise InputError(f"the tensor {tensor.name!r}: {cause}") from error
            external += weight.values.nbytes * (tensor.data_location == tensor.EXTERNAL)
            if external > MOST_SHARING * files.bytes_beside:
                raise InputError(f"its tensors are over {MOST_SHARING} times its external data")
            yield weight

    def graph(self, graph: Any, place: _Place, *, nested: bool) -> Body:
        if len(graph.node) <= MOST_NODES:
            fold_doubles(graph)
        for value in (*graph.input, *graph.output, *graph.value_info):
            if number := value.type.tensor_type.elem_type:
                self._dtype(number)
        if graph.sparse_initializer:
            self.needs["sparse tensors"] += 1
        weights = {tensor.name: self._weight(tensor) for tensor in graph.initializer}
        inputs, outputs = ([value.name for value in side] for side in (graph.input, graph.output))
        declared = tuple(
            (
                tuple(n if isinstance(n, int) else 0 for n in x.shape or ()),
                FLOAT32 if x.dtype is None else x.dtype,
            )
            for x in map(_node_arg, graph.output)
        )
        body = self._body(graph.node, inputs, outputs, weights, place, nested)
        return replace(body, declared=declared)

    def _body(
        self,
        nodes: Sequence[Any],
        inputs: Sequence[str],
        outputs: Sequence[str],
        weights: Mapping[str, Weight],
        place: _Place,
        nested: bool,
    ) -> Body:
        """One that is `nested` may read the names of the graph around it, which checks them."""
        self._nodes += len(nodes) + 1
        if self._nodes > MOST_NODES:
            raise InputError(f"it has more than the limit of {MOST_NODES:,} nodes")
        if place.depth > MOST_NESTING:
            raise InputError(f"its graphs and functions nest more than {MOST_NESTING} deep")
        calls = _ordered([self._call(node, place) for node in nodes], {*inputs, *weights})
        own = {*inputs, *weights, *(name for call in calls for name in call.outputs if name)}
        borrowed = {*outputs, *(name for call in calls for name in reads(call))} - own
        if borrowed and not nested:
            raise InputError(f"nothing gives the value {min(borrowed)!r}")
        calls = with_lifetimes(calls, own, outputs)
        return Body(tuple(inputs), tuple(outputs), weights, calls, frozenset(borrowed))

    def _call(self, node: Any, place: _Place) -> Call:
        label = f"the {node.op_type} node {node.name or next(iter(node.output), '')!r}"
        inputs, outputs = (tuple(_trimmed(side)) for side in (node.input, node.output))
        attributes = {}
        for each in node.attribute:
            if not each.ref_attr_name:
                attributes[each.name] = self._attribute(each, place)
            elif each.ref_attr_name in place.attributes:
                attributes[each.name] = place.attributes[each.ref_attr_name]
        operator: Operator | Body | None
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            defaults = {
                each.name: self._attribute(each, place) for each in function.attribute_proto
            }
            opset = _opset(function.opset_import) or place.opset
            inner = _Place(opset, defaults | attributes, place.depth + 1)
            operator = self._body(function.node, function.input, function.output, {}, inner, False)
            return Call(label, operator, inputs, outputs, {})
        if node.domain not in ("", "ai.onnx"):
            self.needs[f"the operator {node.domain}.{node.op_type}"] += 1
        elif place.opset < OLDEST_OPSET:
            self.needs[f"the opset {place.opset}: the oldest is {OLDEST_OPSET}"] = 1
        elif operator := find(node.op_type, place.opset, self._version):
            attributes = self._checked(operator, attributes, len(inputs), label)
            return Call(label, operator, inputs, outputs, attributes)
        else:
            self.needs[f"the operator {node.op_type}"] += 1
        return Call(label, Body((), (), {}, ()), inputs, outputs, attributes)

    def _checked(
        self, operator: Operator, attributes: Mapping[str, Any], inputs: int, label: str
    ) -> dict[str, Any]:
        checked = {}
        for name, value in attributes.items():
            if name not in operator.keywords or name in ("output_count", "run"):
                self.needs[f"{operator.name} with the attribute {name}"] += 1
                continue
            kinds = _alternatives(operator.keywords[name])
            choices = [x for kind in kinds if get_origin(kind) is Literal for x in get_args(kind)]
            if choices and value not in choices:
                self.needs[f"{operator.name} with {name}={value!r}"] += 1
            if DType not in kinds:
                checked[name] = value
            elif value:  # The type 0 is none, which leaves the default.
                checked[name] = self._dtype(value)
        if need := operator.refuses(checked):
            self.needs[f"{operator.name} with {need}"] += 1
        extras = dict.fromkeys(operator.keywords.keys() & {"output_count", "run"})
        try:
            operator.signature.bind(*[None] * inputs, **checked, **extras)
        except TypeError as error:
            raise InputError(f"{label}: {error}") from None
        return checked

    def _attribute(self, attribute: Any, place: _Place) -> Any:
        def converted(value: Any) -> Any:
            if isinstance(value, onnx.GraphProto):
                return self.graph(value, place._replace(depth=place.depth + 1), nested=True)
            if isinstance(value, onnx.TensorProto):
                return self._weight(value)
            return value.decode() if isinstance(value, bytes) else value

        value = onnx.helper.get_attribute_value(attribute)
        return tuple(map(converted, value)) if isinstance(value, list) else converted(value)

    def _weight(self, tensor: Any) -> Weight:
        self._dtype(tensor.data_type)
        return self._tensors.setdefault(id(tensor), (tensor, Weight(None)))[1]

    def _dtype(self, number: int) -> DType | None:
        if number not in DTYPES:
            self.needs[f"the type {type_name(number)}"] = 1
        return DTYPES.get(number)


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _opset(imports: Sequence[Any]) -> int:
    return max((each.version for each in imports if each.domain in ("", "ai.onnx")), default=0)


def _trimmed(names: Sequence[str]) -> Sequence[str]:
    """Less those at the end that are left out."""
    return names[: max((at + 1 for at, name in enumerate(names) if name), default=0)]


def _ordered(calls: Sequence[Call], given: set[str]) -> Sequence[Call]:
    """Each after what it reads, and otherwise as the file has them."""
    writers: dict[str, int] = {}
    for at, call in enumerate(calls):
        for name in filter(None, call.outputs):
            if name in given or name in writers:
                raise InputError(f"the value {name!r} is given twice")
            writers[name] = at
    waits = [{writers[name] for name in reads(call) if name in writers} for call in calls]
    readers: list[list[int]] = [[] for _ in calls]
    for at, earlier in enumerate(waits):
        for writer in earlier:
            readers[writer].append(at)
    ready, order = [at for at, earlier in enumerate(waits) if not earlier], []
    while ready:
        order.append(calls[done := heappop(ready)])
        for at in readers[done]:
            waits[at].remove(done)
            if not waits[at]:
                heappush(ready, at)
    if len(order) < len(calls):
        at, seen = next(at for at, earlier in enumerate(waits) if earlier), set()
        while at not in seen:
            seen.add(at)
            at = min(waits[at])
        raise InputError(f"its graph has a cycle, through {calls[at].label}")
    return order


def _node_arg(value: Any) -> NodeArg:
    tensor = value.type.tensor_type
    sizes = [
        d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim
    ]
    shape = sizes if tensor.HasField("shape") else None
    return NodeArg(
        value.name, f"tensor({type_name(tensor.elem_type)})", shape, DTYPES.get(tensor.elem_type)
    )
