"""Runs a model on a device, with the interface of ONNX Runtime's `InferenceSession`."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays import host
from samebits.arrays.array import Array, cast, move, store
from samebits.cpu import default_modes
from samebits.dtypes import BFLOAT16, FLOAT32, HALVES, NAMES, DType
from samebits.errors import InputError
from samebits.extras import extra
from samebits.graph.evaluation import Evaluator
from samebits.graph.layout import dense
from samebits.graph.tracing import COPY
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import IMPORTER_VERSION
from samebits.onnx.files import ModelFiles
from samebits.onnx.limits import Limits
from samebits.reference import shapes
from samebits.runtime.choosing import quickest
from samebits.runtime.deferred import MOST_FOLDED, Deferred, Preparer, Stretch
from samebits.runtime.device import Device
from samebits.runtime.host import HostDevice

_SHAPES_KEPT = 64

# Small tensors stay on the host, where work on them is folded, whatever device the rest are on.
_CONSTANTS = HostDevice("constants", Evaluator)

Values = NDArray[Any]
Repeat = Callable[[Sequence[Array]], list[Array]]


class InferenceSession:
    """An ONNX model on a device. Its outputs do not depend on which device.

    `model` is a file, its bytes, or `OWNER/NAME:PATH` on Hugging Face. Random operators draw from
    `seed`, afresh in each run. ONNX Runtime's options and providers are taken and ignored.
    An older `importer_version` gives the bits that the operators had then.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: str | Device = "auto",
        seed: int = 0,
        limits: Limits | None = None,
        importer_version: int = IMPORTER_VERSION,
    ) -> None:
        extra("onnx", "onnx")
        from samebits.onnx.importing import import_model

        self.seed, self.limits = shapes.whole("seed", seed, 0, 2**64 - 1), limits or Limits()
        self.device = quickest(device)
        if self.device.arithmetic in ("pinned", "native"):
            raise InputError(
                f"the arithmetic {self.device.arithmetic} does not give the same bits everywhere; "
                "run a model in auto or soft"
            )
        self.importer_version = shapes.whole(
            "importer_version", importer_version, 1, IMPORTER_VERSION
        )
        if isinstance(path_or_bytes, bytes):
            files = ModelFiles("the model", given=path_or_bytes)
        else:
            files = ModelFiles.locate(path_or_bytes)
        self._model = import_model(files, self.importer_version)
        self.name, self._path = files.name, files.path
        self.files: Mapping[str, str] = dict(sorted(files.sha256.items()))
        self.is_random = False
        for weight in self._model.weights:
            assert weight.values is not None
            weight.array, weight.values = _stored(weight.values, self.device), None
        self._prepare = Preparer(self.device, self.limits.memory)
        self._repeats: dict[object, Repeat] = {}
        self._lock = threading.Lock()

    def get_inputs(self) -> list[Any]:
        return list(self._model.inputs)

    def get_overridable_initializers(self) -> list[Any]:
        return list(self._model.optional)

    def get_outputs(self) -> list[Any]:
        return list(self._model.outputs)

    def get_modelmeta(self) -> Any:
        return SimpleNamespace(**self._model.metadata)

    def get_providers(self) -> list[str]:
        return [self.device.name]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Values]:
        """The named outputs, or all of them in order, as NumPy arrays."""
        return [_as_numpy(x) for x in self.run_on_device(output_names, input_feed)]

    def run_on_device(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> list[Array]:
        """As `run`, but the outputs stay on the device, and nothing waits for them."""
        names, inputs = self._wanted(output_names), self._placed(input_feed)
        layouts = tuple((name, x._layout) for name, x in inputs.items())
        key = names, self.device.arithmetic, self.seed, layouts
        with self._lock:
            if repeat := self._repeats.get(key):
                return repeat(list(inputs.values()))
            deferred = Deferred(self._prepare)
            outputs, stretch = self._interpret(deferred, names, inputs)
            # With no value read, these shapes always lead to this one graph.
            if deferred.stretches == 1 and not deferred.reads:
                self._repeats[key] = _repeat(self.device, stretch, list(inputs.values()), outputs)
                if len(self._repeats) > _SHAPES_KEPT:
                    del self._repeats[next(iter(self._repeats))]
        return [Array(self.device, x._data and x._data.data, x._layout, x.dtype) for x in outputs]

    def _interpret(
        self, deferred: Deferred, names: Sequence[str], inputs: Mapping[str, Array]
    ) -> tuple[list[Array], Stretch]:
        """The outputs, each the whole result of a node of the last stretch, or empty."""
        run, declared = Run(self.limits, self.seed), {x.name: x.dtype for x in self._model.outputs}
        with deferred.open(), default_modes():
            try:
                made = run.body(
                    self._model.body, {n: move(x, deferred) for n, x in inputs.items()}, {}
                )
                by_name = dict(zip(self._model.body.outputs, made, strict=True))
                outputs = [_finished(deferred, n, by_name[n], declared[n]) for n in names]
                del made, by_name
                stretch = deferred.flush()
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from error
        self.is_random |= bool(run.draws.taken)
        return outputs, stretch

    def _wanted(self, names: Sequence[str] | None) -> tuple[str, ...]:
        known = self._model.body.outputs
        if isinstance(names, str):
            raise InputError(f"give the outputs' names in a list, such as [{names!r}]")
        if unknown := [name for name in names or () if name not in known]:
            raise InputError(f"{self.name} has no output {unknown[0]!r}; it has {_listed(known)}")
        return tuple(names or known)

    def _placed(self, feed: Mapping[str, Any]) -> dict[str, Array]:
        if not isinstance(feed, Mapping):
            raise InputError("the inputs are a dict of arrays, by name")
        needed = [x.name for x in self._model.inputs]
        known = {x.name: x for x in (*self._model.inputs, *self._model.optional)}
        if unknown := [name for name in feed if name not in known]:
            raise InputError(f"{self.name} has no input {unknown[0]!r}; it takes {_listed(needed)}")
        if missing := [_described(x) for x in self._model.inputs if x.name not in feed]:
            raise InputError(f"{self.name} needs the input {' and '.join(missing)}")
        return {
            name: self._input(about, feed[name]) for name, about in known.items() if name in feed
        }

    def _input(self, about: Any, given: Any) -> Array:
        what = f"the input {about.name!r} of {self.name}"
        if about.dtype is None:
            raise InputError(f"{what} has no declared type")
        if isinstance(given, np.ndarray) and given.dtype.name == "bfloat16":
            given = given.view(BFLOAT16)
        if (
            isinstance(given, Array | np.ndarray | np.generic)
            and given.dtype.newbyteorder("=") != about.dtype
        ):
            wanted, found = NAMES[about.dtype], NAMES.get(given.dtype, given.dtype)
            raise InputError(f"{what} must be {wanted}, not {found}: cast it with astype")
        x = given if isinstance(given, Array) else host.words(given, about.dtype)
        if x.dtype != about.dtype:
            raise InputError(f"{what} must be {NAMES[about.dtype]}, not {NAMES[x.dtype]}")
        sizes = about.shape if about.shape is not None else x.shape
        fits = len(sizes) == x.ndim and all(
            not isinstance(size, int) or size < 0 or size == n
            for size, n in zip(sizes, x.shape, strict=True)
        )
        if not fits:
            raise InputError(f"{what} must have the shape {sizes}, not {list(x.shape)}")
        if isinstance(x, Array):
            # An array of its own, even if it is given twice, so that each input has its place.
            return move(x, self.device)._apply(COPY)
        return store(x, self.device, shared=False)


def _stored(values: Values, device: Device) -> Array:
    """The host's devices take the very memory that the file was read into."""
    if values.size <= MOST_FOLDED:
        return store(values, _CONSTANTS)
    if isinstance(device, HostDevice):
        return Array(device, values, dense(values.shape), values.dtype)
    return store(values, device, shared=False)


def _finished(deferred: Deferred, name: str, x: Any, declared: DType | None) -> Array:
    if not isinstance(x, Array):
        raise InputError(f"its output {name!r} is not a tensor")
    x = move(x, deferred)
    if declared is not None and {x.dtype, declared} <= {FLOAT32, *HALVES}:
        x = cast(x, declared)
    if declared is not None and declared != x.dtype:
        raise InputError(
            f"its output {name!r} is declared as {NAMES[declared]}, but is {NAMES[x.dtype]}"
        )
    return Array(deferred, *deferred.result(x), x.dtype) if x.size else x


def _repeat(
    device: Device, stretch: Stretch, inputs: Sequence[Array], outputs: Sequence[Array]
) -> Repeat:
    """Runs the stretch again, with other arrays in the places of these inputs."""
    given = {id(x._data): at for at, x in enumerate(inputs)}
    slots = [(at, given[id(c.data)]) for at, c in enumerate(stretch.inputs) if id(c.data) in given]
    fixed = [None if id(cell.data) in given else cell.data for cell in stretch.inputs]
    places = {cell: at for at, cell in enumerate(stretch.results)}
    views, run = [(places.get(x._data), x._layout, x.dtype) for x in outputs], stretch.run

    def repeat(arrays: Sequence[Array]) -> list[Array]:
        data = list(fixed)
        for slot, at in slots:
            data[slot] = arrays[at]._data
        made = run(data)
        return [
            Array(device, None if at is None else made[at], layout, dtype)
            for at, layout, dtype in views
        ]

    return repeat


def _as_numpy(x: Array) -> Values:
    """NumPy has no bfloat16, so that is the type which the `onnx` package uses."""
    values = np.asarray(x)
    if x.dtype == BFLOAT16:
        values = values.view(extra("ml_dtypes", "onnx").bfloat16)
    return values


def _described(about: Any) -> str:
    """With what a user must know to make it."""
    facts = [str(fact) for fact in (NAMES.get(about.dtype), about.shape) if fact is not None]
    return repr(about.name) + f" ({', '.join(facts)})" * bool(facts)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names)) or "none"
