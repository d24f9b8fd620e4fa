"""Writes a journal of what a program asks of wgpu-py. It runs there, as `sitecustomize`.

That Python may not have samebits, so this file imports the standard library alone. The journal has
a line of JSON for each event, in the queue's order, and after one that has a `length`, those bytes.
Buffers and modules go by number. Each object keeps what is known of it in its attribute `_noted`.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import inspect
import itertools
import json
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

FOLDER, PASSES = "SAMEBITS_CAPTURE_FOLDER", "SAMEBITS_CAPTURE_PASSES"
MOST_BYTES = 2**32

# WebGPU's flags of a buffer's usage.
COPY_SRC, UNIFORM, STORAGE, INDIRECT = 0x4, 0x40, 0x80, 0x100

_API = "wgpu.backends.wgpu_native._api"

# A pass cannot hold a copy, so a dispatch keeps the counts of an indirect one.
_KEEP_COUNTS = """
@group(0) @binding(0) var<storage, read> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> kept: array<u32, 3>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) at: u32) {
  kept[at] = counts[arrayLength(&counts) - 3u + at];
}
"""

Event = dict[str, Any]


class Journal:
    def __init__(self, folder: str, passes: int) -> None:
        self._path = Path(folder, f"{time.time_ns():020}-{os.getpid()}.journal")
        self._passes, self._bytes, self._full = passes, MOST_BYTES, False
        self._lock, self._thread = threading.RLock(), threading.local()
        self._numbers = itertools.count()

    def add(self, event: str, data: bytes = b"", **fields: Any) -> None:
        """It is on the disk at once, since a fault in a driver can end the process."""
        with self._lock:
            if self._full:
                return
            self._passes -= event == "dispatch"
            self._bytes -= len(data) + 256
            if min(self._passes, self._bytes) < 0:
                self._full, data = True, b""
                event, fields = "full", {"of": "passes" if self._passes < 0 else "bytes"}
            line = json.dumps({"event": event, "length": len(data), **fields}).encode()
            with self._path.open("ab") as file:
                file.writelines([line, b"\n", data])

    def new(self, event: str, made: Any, data: bytes = b"", **fields: Any) -> None:
        made._noted = next(self._numbers)
        self.add(event, data, number=made._noted, label=str(made.label), **fields)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Calls in here are not the program's."""
        before, self._thread.aside = getattr(self._thread, "aside", False), True
        try:
            yield
        finally:
            self._thread.aside = before

    def around(self, owner: type, name: str, watcher: Callable[..., Iterator[None]]) -> None:
        """The watcher gets the arguments by name, and yields for the call. Then it has `result`."""
        original = getattr(owner, name)
        signature = inspect.signature(original)

        @functools.wraps(original)
        def method(*arguments: Any, **keywords: Any) -> Any:
            if getattr(self._thread, "aside", False):
                return original(*arguments, **keywords)
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            with self._lock, self.aside():
                watching = watcher(self, call := SimpleNamespace(**bound.arguments))
                next(watching)
                call.result = original(**{n: getattr(call, n) for n in bound.arguments})
                next(watching, None)
            return call.result

        setattr(owner, name, method)


_WATCHERS: dict[str, Callable[..., Iterator[None]]] = {}


def _watches(*methods: str) -> Callable[[Callable[..., Iterator[None]]], None]:
    return lambda watcher: _WATCHERS.update(dict.fromkeys(methods, watcher))


def _noted(thing: Any) -> Any:
    return getattr(thing, "_noted", None)


def _field(fields: Any, name: str, default: Any = None) -> Any:
    value = fields.get(name)
    return default if value is None else value


def _commands(encoder: Any) -> list[Event]:
    commands: list[Event] = vars(encoder).setdefault("_noted", [])
    return commands


@_watches("GPUDevice._create_buffer")
def _buffer(journal: Journal, call: Any) -> Iterator[None]:
    if isinstance(call.usage, str):
        call.usage = sys.modules[_API].str_flag_to_int(sys.modules["wgpu"].BufferUsage, call.usage)
    asked = int(call.usage)
    call.usage = asked | STORAGE if asked & INDIRECT else asked
    yield
    if asked & (COPY_SRC | UNIFORM | STORAGE):
        journal.new("buffer", call.result, size=int(call.size), storage=bool(asked & STORAGE))


@_watches("GPUBuffer.write_mapped")
def _write_mapped(journal: Journal, call: Any) -> Iterator[None]:
    yield
    offset = call.self._mapped_status[0] if call.buffer_offset is None else call.buffer_offset
    if _noted(call.self) is not None:
        data = memoryview(call.data).tobytes()
        journal.add("write", data, buffer=_noted(call.self), offset=int(offset))


@_watches("GPUQueue.write_buffer")
def _write_buffer(journal: Journal, call: Any) -> Iterator[None]:
    yield
    if _noted(call.buffer) is not None:
        data = bytes(memoryview(call.data).cast("B")[int(call.data_offset) :][: call.size or None])
        journal.add("write", data, buffer=_noted(call.buffer), offset=int(call.buffer_offset))


@_watches("GPUDevice.create_shader_module")
def _module(journal: Journal, call: Any) -> Iterator[None]:
    yield
    text = call.code if isinstance(call.code, str) else ""
    is_wgsl = any(stage in text for stage in ("@compute", "@vertex", "@fragment"))
    call.result._text = text if is_wgsl else ""
    journal.new("module", call.result, call.result._text.encode())


def _stage(stage: Any, label: str) -> Event:
    constants, text = _field(stage, "constants", {}), stage["module"]._text
    return {
        "writes": not text or "read_write" in text,
        "immediates": "<immediate>" in "".join(text.split()),
        "label": str(label),
        "module": _noted(stage["module"]),
        "entry": _field(stage, "entry_point"),
        "constants": {str(key): float(value) for key, value in constants.items()},
    }


@_watches("GPUDevice.create_compute_pipeline", "GPUDevice.create_render_pipeline")
def _pipeline(journal: Journal, call: Any) -> Iterator[None]:
    yield
    stage = call.compute if hasattr(call, "compute") else call.fragment
    call.result._noted = stage and _stage(stage, call.label)


@_watches("GPUDevice.create_compute_pipeline_async", "GPUDevice.create_render_pipeline_async")
def _promised_pipeline(journal: Journal, call: Any) -> Iterator[None]:
    yield
    stage = call.compute if hasattr(call, "compute") else call.fragment
    call.result.sync_wait()._noted = stage and _stage(stage, call.label)


@_watches("GPUDevice.create_bind_group_layout")
def _layout(journal: Journal, call: Any) -> Iterator[None]:
    yield
    dynamic = [x for x in call.entries if _field(_field(x, "buffer", {}), "has_dynamic_offset")]
    call.result._noted = sorted(int(entry["binding"]) for entry in dynamic)


@_watches("GPUDevice.create_bind_group")
def _bind_group(journal: Journal, call: Any) -> Iterator[None]:
    yield
    ranges = {}
    for entry in call.entries:
        given = entry["resource"]
        if isinstance(given, sys.modules[_API].GPUBuffer):
            given = {"buffer": given}
        if hasattr(given, "get"):
            buffer, offset = given["buffer"], int(_field(given, "offset", 0))
            size = min(int(_field(given, "size", buffer.size)), buffer.size - offset)
            ranges[int(entry["binding"])] = _noted(buffer), offset, size
    call.result._noted = ranges, _noted(call.layout) or []


@_watches("GPUCommandEncoder.begin_compute_pass", "GPUCommandEncoder.begin_render_pass")
def _pass(journal: Journal, call: Any) -> Iterator[None]:
    yield
    call.result._noted = _commands(call.self)


@_watches("GPUCommandEncoder.finish", "GPURenderBundleEncoder.finish")
def _finish(journal: Journal, call: Any) -> Iterator[None]:
    yield
    call.result._noted = _commands(call.self)


@_watches("GPURenderPassEncoder.execute_bundles")
def _bundles(journal: Journal, call: Any) -> Iterator[None]:
    yield
    _commands(call.self).extend(each for bundle in call.bundles for each in _commands(bundle))


@_watches("GPUComputePassEncoder.set_pipeline", "GPURenderCommandsMixin.set_pipeline")
def _set_pipeline(journal: Journal, call: Any) -> Iterator[None]:
    yield
    call.self._pipeline = call.pipeline
    _may_draw(call.self)


@_watches("GPUBindingCommandsMixin.set_bind_group")
def _set_bind_group(journal: Journal, call: Any) -> Iterator[None]:
    yield
    start, length = call.dynamic_offsets_data_start, call.dynamic_offsets_data_length
    offsets = [int(n) for n in call.dynamic_offsets_data][start or 0 :][:length]
    vars(call.self).setdefault("_groups", {})[int(call.index)] = call.bind_group, offsets
    _may_draw(call.self)


def _state(encoder: Any) -> Event | None:
    """The pipeline, and each buffer as its group, binding, number, offset and size."""
    bindings = []
    for index, (group, offsets) in getattr(encoder, "_groups", {}).items():
        ranges, dynamic = group._noted
        moves = dict(zip(dynamic, offsets, strict=False))
        bindings += [
            [index, at, x, n + moves.get(at, 0), size] for at, (x, n, size) in ranges.items()
        ]
    stage = _noted(getattr(encoder, "_pipeline", None))
    return {**stage, "bindings": bindings} if stage else None


def _may_draw(encoder: Any) -> None:
    """A fragment shader can write to a buffer."""
    if (
        not hasattr(encoder, "dispatch_workgroups")
        and (state := _state(encoder))
        and state["writes"]
    ):
        _commands(encoder).append({"event": "draw", **state})


@_watches("GPUComputePassEncoder.dispatch_workgroups")
def _dispatch(journal: Journal, call: Any) -> Iterator[None]:
    yield
    counts = [int(getattr(call, f"workgroup_count_{axis}")) for axis in "xyz"]
    if state := _state(call.self):
        _commands(call.self).append({"event": "dispatch", **state, "workgroups": counts})


@_watches("GPUComputePassEncoder.dispatch_workgroups_indirect")
def _dispatch_indirect(journal: Journal, call: Any) -> Iterator[None]:
    encoder, device, offset = call.self, call.indirect_buffer._device, int(call.indirect_offset)
    if (state := _state(encoder)) and state["immediates"]:
        # Another pipeline would clear them, and no suite can hold this pass, whatever its counts.
        _commands(encoder).append({"event": "dispatch", **state, "workgroups": [1]})
    elif state:
        if not _noted(device):
            stage = {"module": device.create_shader_module(code=_KEEP_COUNTS)}
            device._noted = device.create_compute_pipeline(layout="auto", compute=stage)
        kept = device.create_buffer(size=12, usage=STORAGE | COPY_SRC)
        counts = {
            "buffer": call.indirect_buffer,
            "offset": offset & -256,
            "size": offset % 256 + 12,
        }
        entries = [{"binding": 0, "resource": counts}, {"binding": 1, "resource": kept}]
        layout = device._noted.get_bind_group_layout(0)
        encoder.set_pipeline(device._noted)
        encoder.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
        encoder.dispatch_workgroups(1)
        encoder.set_pipeline(encoder._pipeline)
        if first := getattr(encoder, "_groups", {}).get(0):
            encoder.set_bind_group(0, *first)
        _commands(encoder).append({"event": "dispatch", **state, "kept": kept})
    yield


@_watches("GPUCommandEncoder.copy_buffer_to_buffer")
def _copy(journal: Journal, call: Any) -> Iterator[None]:
    yield
    size = call.source.size - call.source_offset if call.size is None else call.size
    source = {"source": _noted(call.source), "start": int(call.source_offset), "size": int(size)}
    _changes(call.self, "copy", call.destination, offset=int(call.destination_offset), **source)


@_watches("GPUCommandEncoder.clear_buffer")
def _clear(journal: Journal, call: Any) -> Iterator[None]:
    yield
    size = call.buffer.size - call.offset if call.size is None else call.size
    _changes(call.self, "clear", call.buffer, offset=int(call.offset), size=int(size))


@_watches("GPUCommandEncoder.copy_texture_to_buffer")
def _copy_texture(journal: Journal, call: Any) -> Iterator[None]:
    yield
    _changes(call.self, "lose", call.destination["buffer"], cause="a copy from a texture")


@_watches("GPUCommandEncoder.resolve_query_set")
def _resolve(journal: Journal, call: Any) -> Iterator[None]:
    yield
    _changes(call.self, "lose", call.destination, cause="a query")


def _changes(encoder: Any, event: str, buffer: Any, **fields: Any) -> None:
    if _noted(buffer) is not None:
        _commands(encoder).append({"event": event, "buffer": _noted(buffer), **fields})


@_watches("GPUQueue.submit")
def _submit(journal: Journal, call: Any) -> Iterator[None]:
    call.command_buffers = list(call.command_buffers)
    yield
    for command in [each for buffer in call.command_buffers for each in _commands(buffer)]:
        if kept := command.pop("kept", None):
            command["workgroups"] = struct.unpack("<3I", call.self.read_buffer(kept))
        journal.add(**command)


class _Finder:
    """Sets the watchers as soon as wgpu-py's back end has loaded."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == _API and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        load = spec.loader.exec_module

        def exec_module(api: Any) -> None:
            load(api)
            journal = Journal(os.environ[FOLDER], int(os.environ[PASSES]))
            for method, watcher in _WATCHERS.items():
                owner, _, attribute = method.partition(".")
                journal.around(getattr(api, owner), attribute, watcher)

        spec.loader.exec_module = exec_module
        return spec


def _install() -> None:
    """The program's own `sitecustomize`, which this one hides, runs too."""
    sys.meta_path.insert(0, _Finder())
    others = [each for each in sys.path if Path(each) != Path(__file__).parent]
    if (spec := importlib.machinery.PathFinder.find_spec(__name__, others)) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    _install()
