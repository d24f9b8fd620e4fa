"""A call is traced the first time that it is made. After that, it is only looked up and noted."""

import ctypes
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from torch.utils._pytree import tree_map_only

from samebits.graph.nodes import INPUT
from samebits.runtime.tracing import tracing
from samebits.torch import storage as stored
from samebits.torch.recording import Value, recorder
from samebits.torch.storage import DEVICE, TYPES, Storage, Tensor, storage_of, tensor_on
from samebits.torch.stretches import Form, is_number
from samebits.torch.tracing import AnyFloat, CallTrace, NeedsValues, read, tensor

Kernel = Callable[..., Any]

_CALLS_KEPT = 4096

_ANY_FLOAT = AnyFloat(2)


class _New(NamedTuple):
    """A result. `source` is a place among the call's inputs and then its form's outputs."""

    source: int | None
    size: int
    dtype: Any
    shape: Sequence[int]
    strides: Sequence[int]


class _Argument(NamedTuple):
    at: int


class _Traced(NamedTuple):
    """`writes` pairs each input that the call changes with the source of its new value.

    A number that is empty is the call's own.
    """

    form: Form
    numbers: tuple[bytes, ...]
    borrowed: list[Storage]
    writes: list[tuple[int, int]]
    result: Any


# None for a call that needs values. One that is made again moves up from `_older`.
_traced: dict[Hashable, _Traced | None] = {}
_older: dict[Hashable, _Traced | None] = {}
_forms: WeakValueDictionary[Hashable, Form] = WeakValueDictionary()
_backward = -1


def recorded(run: Kernel, *, in_place: bool = False, scales: bool = False) -> Kernel:
    """`run` may call other operators, or `read` and `write` tensors. It sees only stand-ins.

    If it `scales`, one trace serves for any float, as an optimiser's changing rate needs.
    """

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if tracing.get():
            return run(*args, **kwargs)
        with recorder.lock:
            call = _Call()
            given, options = call.without_float(args, kwargs) if scales else (args, kwargs)
            call.key += run, torch.get_default_dtype(), *options
            call.describe(given)
            if options:
                call.describe(options.values())
            key = tuple(call.key)
            if (traced := _traced.get(key)) is None and key not in _traced:
                traced = _older.get(key) or _trace(run, call, given, options, in_place)
                _keep(key, traced)
            if traced:
                return _record(traced, call, args)
        return run(*args, **kwargs)

    return kernel


def _keep(key: Hashable, traced: _Traced | None) -> None:
    global _traced, _older
    if len(_traced) >= _CALLS_KEPT:
        _traced, _older = {}, _traced
    _traced[key] = traced


class _Call:
    """Calls with one `key` compute alike. `places` numbers the storages, by each type read."""

    def __init__(self) -> None:
        self.key: list[Any] = []
        self.places: dict[tuple[int, Any], int] = {}
        self.storages: list[Storage] = []
        self.values: list[Value] = []
        self.sliced: set[int] = set()
        self.number = b""

    def without_float(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The last argument becomes `_ANY_FLOAT` if it can, and its float32 is kept as `number`."""
        last = next(reversed(kwargs.values())) if kwargs else args[-1]
        if type(last) is not float or last == 1:
            return args, kwargs
        self.number = bytes(ctypes.c_float(last))
        if kwargs:
            return args, kwargs | {next(reversed(kwargs)): _ANY_FLOAT}
        return (*args[:-1], _ANY_FLOAT), kwargs

    def describe(self, items: Any) -> None:
        key = self.key
        for x in items:
            if isinstance(x, torch.Tensor):
                storage, dtype = x.untyped_storage(), x.dtype
                if (value := getattr(storage, "value", x)) is x:
                    key += dtype, repr(_number(x))
                    continue
                key += dtype, x.shape, x.stride()
                if value is not None:
                    at = self.places.setdefault((id(storage), dtype), len(self.values))
                    if at == len(self.values):
                        if value.dtype is not TYPES.get(dtype):
                            value = stored.value_of(storage, stored.type_of(dtype))
                        self.storages.append(storage)
                        self.values.append(value)
                    key += (offset := x.storage_offset()), at, self.values[at].size
                    if offset and not self.values[at].waits:
                        self.sliced.add(at)
                        key.append("sliced")
            elif isinstance(x, list | tuple):
                key += list, len(x)
                self.describe(x)
            else:
                key += type(x), x.hex() if isinstance(x, float) else x


def _number(x: Tensor) -> Any:
    if x.ndim or not x.is_cpu:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{DEVICE} and {x.device}!"
        )
    return x.item()


def _record(traced: _Traced, call: _Call, args: Sequence[Any]) -> Any:
    global _backward
    storages, values = call.storages, call.values
    for storage in traced.borrowed:
        storages.append(storage)
        values.append(storage.value)
    if traced.form.outputs:
        numbers = [x or call.number for x in traced.numbers] if call.number else traced.numbers
        values += recorder.record(traced.form, numbers, values)
    for at, source in traced.writes:
        storages[at].value = values[source]
    if (task := torch._C._current_graph_task_id()) > _backward:
        _backward = task
        torch.autograd.Variable._execution_engine.queue_callback(recorder.flush)
    return _built(traced.result, values, args)


def _built(result: Any, values: Sequence[Value], args: Sequence[Any]) -> Any:
    kind = type(result)
    if kind is _New:
        source, size, dtype, shape, strides = result
        storage = storage_of(None if source is None else values[source], size)
        return tensor_on(storage, dtype, shape, strides)
    if kind is _Argument:
        return args[result.at]
    return kind(_built(x, values, args) for x in result) if kind in (list, tuple) else result


def _trace(run: Kernel, call: _Call, args: Any, kwargs: Any, in_place: bool) -> _Traced | None:
    with CallTrace().open() as trace:
        for value in call.values:
            trace.stand_in(value.size, value.dtype)
        trace.sliced = {trace.storages[at].value for at in call.sliced}

        def stand_in(x: Tensor) -> Tensor:
            if not stored.is_ours(x):
                return x.detach()
            at = call.places.get((id(x.untyped_storage()), x.dtype))
            storage = storage_of(None, 0) if at is None else trace.storages[at]
            return tensor_on(storage, x.dtype, x.shape, x.stride(), x.storage_offset())

        args, kwargs = tree_map_only(torch.Tensor, stand_in, (args, kwargs))
        try:
            result = run(*args, **kwargs)
            result = _Argument(0) if in_place and result is not None else _owned(result)
        except NeedsValues:
            return None
    return _summed_up(trace, result)


def _owned(result: Any) -> Any:
    """Results never alias, and each has all of a storage unless it was made with gaps."""
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(map(_owned, result))
    if not isinstance(result, torch.Tensor):
        return result
    if not stored.is_ours(result):
        raise NeedsValues
    if not stored.fills(result) and not getattr(result, "has_gaps", False):
        result = tensor(read(result))
    read(result)  # It may be another type's bytes.
    storage = result.untyped_storage()
    return _New(storage.value, storage.nbytes(), result.dtype, result.shape, result.stride())


def _summed_up(trace: CallTrace, result: Any) -> _Traced:
    nodes = trace.tracer.nodes
    inputs = [at for at, node in enumerate(nodes) if node.primitive is INPUT]
    sources = {at: place for place, at in enumerate(inputs)}

    def source(node: int) -> int:
        return sources.setdefault(node, len(sources))

    def placed(x: Any) -> Any:
        if type(x) is _New:
            return x if x.source is None else x._replace(source=source(x.source))
        return type(x)(map(placed, x)) if type(x) in (list, tuple) else x

    writes = [(at, source(x.value)) for at, x in enumerate(trace.storages) if x.value != inputs[at]]
    result = placed(result)
    graph = trace.tracer.graph([nodes[at].whole(at) for at in list(sources)[len(inputs) :]])
    data = [dict(node.options)["data"] for node in graph.nodes if is_number(node)]
    numbers = tuple(b"" if x is trace.any_float else x for x in data)
    blanked = tuple(node._replace(options=()) if is_number(node) else node for node in graph.nodes)
    outputs = tuple(x.node for x in graph.outputs)
    form = _forms.setdefault((blanked, outputs), Form(blanked, outputs))
    borrowed = [x.untyped_storage() for x, _ in trace.borrowed.values()]
    return _Traced(form, numbers, borrowed, writes, result)
