"""`compile`: a function of arrays, traced once for each set of shapes and then run as one graph."""

import functools
import struct
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from samebits.arrays import host
from samebits.arrays.array import Array, move, one_of, store
from samebits.arrays.nesting import Structure, flatten, unflatten
from samebits.errors import InputError
from samebits.graph.layout import dense
from samebits.graph.nodes import Graph
from samebits.runtime.device import Data, Device, Runnable
from samebits.runtime.tracing import TracingDevice, tracing

__all__ = ["compile"]

TRACES_KEPT = 64

_PLAIN = frozenset({type(None), bool, int, float, str})

P = ParamSpec("P")
R = TypeVar("R")


def compile(function: Callable[P, R]) -> Callable[P, R]:
    """The function with its operations fused and its memory planned. No bit changes.

    It takes and returns arrays, or lists, tuples and dicts of them. It is called only to trace it:
    once for each set of shapes, types and other arguments. It must not read an array's values.
    """
    if not callable(function):
        raise InputError(f"compile takes a function, not this {type(function).__name__}")
    return cast(Callable[P, R], functools.wraps(function)(compiled(function)))


@dataclass
class _Trace:
    """`returned` has the function's leaves: an array is a place among the graph's outputs."""

    graph: Graph
    device: Device
    captured: Sequence[Data]
    structure: Structure
    returned: list[Any]
    _ready: tuple[str, Runnable] | None = None

    def run(self, arrays: Sequence[Array | np.ndarray[Any, Any]]) -> Any:
        device = self.device
        if not self._ready or self._ready[0] != device.arithmetic:
            runnable = device._prepare(self.graph)
            self._ready = device.arithmetic, runnable
        # Memory of its own comes back to the same place each time, so the bindings hold.
        given = [x if isinstance(x, Array) else store(x, device, shared=False) for x in arrays]
        made = self._ready[1]([*[x._data for x in given], *self.captured])
        leaves = [
            Array(device, None if x._data is None else made[x._data], x._layout, x._dtype)
            if isinstance(x, Array)
            else x
            for x in self.returned
        ]
        return unflatten(self.structure, iter(leaves))


def compiled(
    function: Callable[..., Any], donated: int = 0, kept: int = TRACES_KEPT, views: bool = False
) -> Callable[..., Any]:
    """The first `donated` arrays of a call may be overwritten, and must never be used again.

    A view that is returned is copied out, unless `views` keeps it with all that it is a view of.
    """
    traces: dict[Hashable, _Trace] = {}
    lock = threading.RLock()

    def call(*args: Any, **kwargs: Any) -> Any:
        leaves: list[Any] = []
        structure = flatten((args, kwargs), leaves)
        leaves = [host.words(x) if _is_host_array(x) else x for x in leaves]
        if outer := tracing.get():
            args, kwargs = unflatten(structure, (_joined(x, outer) for x in leaves))
            return function(*args, **kwargs)
        key = structure, tuple(map(_key, leaves))
        with lock:
            trace = traces.pop(key, None) or _trace(function, structure, leaves, donated, views)
            traces[key] = trace
            if len(traces) > kept:
                del traces[next(iter(traces))]
        return trace.run([x for x in leaves if isinstance(x, Array | np.ndarray) and x.size])

    return call


def remembered(function: Callable[P, R]) -> Callable[P, R]:
    """For the library's own functions, whose Python would take longer than a GPU's work.

    A call with only an adapter's arrays and plain values is compiled. Any other is made as it is.
    """
    traced = compiled(function, views=True)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        first = args[0] if args else None
        if isinstance(first, Array) and first._device.adapter:
            device = first._device
            if all(_is_plain(x, device) for x in (*args, *kwargs.values())):
                return cast(R, traced(*args, **kwargs))
        return function(*args, **kwargs)

    return call


def _is_plain(x: Any, device: Device) -> bool:
    if isinstance(x, Array):
        return x._device is device and x._data is not None
    return type(x) in _PLAIN or (type(x) is tuple and all(type(each) is int for each in x))


def _is_host_array(x: Any) -> bool:
    """A torch tensor can be hashed, but as a constant it would keep its first values."""
    return not isinstance(x, Array | np.generic) and hasattr(type(x), "__array__")


def _joined(x: Any, device: Device) -> Any:
    return move(x, device) if isinstance(x, Array | np.ndarray) else x


def _key(x: Any) -> tuple[Any, ...]:
    """Arguments with one key give one graph. 0.0 equals -0.0, and 1 equals 1.0, but only here."""
    if isinstance(x, Array):
        return x._device, x._layout, x._dtype
    if isinstance(x, np.ndarray):
        return x.shape, x.dtype
    if isinstance(x, float | np.generic):
        return type(x), x.tobytes() if isinstance(x, np.generic) else struct.pack("d", x)
    try:
        hash(x)
    except TypeError:
        raise InputError(
            "a compiled function takes arrays, lists, tuples, named tuples and dicts, and other "
            f"values that can be hashed; this {type(x).__name__} is none of those"
        ) from None
    return type(x), x


def _trace(
    function: Callable[..., Any],
    structure: Structure,
    leaves: Sequence[Any],
    donated: int,
    views: bool,
) -> _Trace:
    with TracingDevice().open() as trace:
        tracer = trace.tracer

        def stand_in(x: Any) -> Any:
            if not isinstance(x, Array | np.ndarray):
                return x
            layout = x._layout if isinstance(x, Array) else dense(x.shape)
            gift = len(tracer.nodes) < donated
            node = tracer.view(layout, x.dtype, donated=gift).node if x.size else None
            return Array(trace, node, layout, x.dtype)

        args, kwargs = unflatten(structure, iter(list(map(stand_in, leaves))))
        returned: list[Any] = []
        shape = flatten(function(*args, **kwargs), returned)
        returned = [move(x, trace) if isinstance(x, Array) else x for x in returned]
    arrays = [x for x in returned if isinstance(x, Array) and x.size]
    graph = tracer.graph(
        [tracer.nodes[x._data].whole(x._data) if views else trace.ref(x) for x in arrays]
    )
    outputs = iter(enumerate(graph.outputs))

    def placed(x: Any) -> Any:
        if isinstance(x, Array) and x.size:
            at, output = next(outputs)
            return Array(trace, at, x._layout if views else output.layout, x.dtype)
        return x

    homes = {x._device: None for x in leaves if isinstance(x, Array)} | trace.homes
    device = one_of(homes) if homes else trace.home()
    return _Trace(graph, device, trace.captured, shape, list(map(placed, returned)))
