"""Runs plans through wgpu, in this process.

wgpu aborts the process on an error at submit, so whatever runs plans from elsewhere does it in a
subprocess.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import wgpu
from wgpu.backends.wgpu_native._ffi import ffi, lib

from samebits.adapter import Adapter
from samebits.errors import CompileError, DeviceError, Unsupported
from samebits.plan import WIDE_SUBGROUPS, Binding, Buffer, Dispatch, Module, Plan
from samebits.runners.discovery import WGPU_FEATURES, discover
from samebits.runners.limits import require_limits
from samebits.runners.messages import one_line
from samebits.runners.subgroups import has_wide_subgroups

_USAGE = (
    wgpu.BufferUsage.STORAGE
    | wgpu.BufferUsage.UNIFORM
    | wgpu.BufferUsage.COPY_SRC
    | wgpu.BufferUsage.COPY_DST
)


@dataclass(frozen=True)
class Pipeline:
    """A compiled entry point, and the layout of each of its bind groups."""

    handle: Any
    layouts: tuple[Any, ...]


@dataclass(frozen=True)
class Command:
    """A dispatch bound to real buffers: it can be submitted any number of times."""

    pipeline: Any
    groups: tuple[Any, ...]
    workgroups: tuple[int, int, int]

    @cached_property
    def plain(self) -> tuple[Any, ...]:
        """As the C functions take it. A long graph's speed rests on the loop that reads this."""
        groups = tuple((index, group._internal) for index, group in enumerate(self.groups))
        return self.pipeline._internal, groups, *self.workgroups


class NativeRunner:
    """One adapter's device, with the pipelines that it has compiled so far."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        if adapter not in discover():
            raise DeviceError(f"the adapter {adapter.name} is not on this machine")
        features = [WGPU_FEATURES[name] for name in adapter.features if name in WGPU_FEATURES]
        try:
            self.device = discover()[adapter].request_device_sync(required_features=features)
        except (RuntimeError, wgpu.GPUError) as error:
            raise Unsupported(f"the adapter gives no device: {one_line(error)}") from error
        self._shaders: dict[str, Any] = {}
        self._pipelines: dict[object, Pipeline] = {}

    @cached_property
    def wide_subgroups(self) -> bool:
        return has_wide_subgroups(self)

    def run(self, plan: Plan, read: Iterable[str]) -> dict[str, bytes]:
        self._require(plan)
        modules = {module.name: module for module in plan.modules}
        pipelines = [self.pipeline(modules[d.module], d) for d in plan.dispatches]
        buffers: dict[str, Any] = {}
        try:
            for buffer in plan.buffers:
                buffers[buffer.name] = self.upload(buffer)
            pairs = zip(pipelines, plan.dispatches, strict=True)
            self.submit([self.bind(pipeline, dispatch, buffers) for pipeline, dispatch in pairs])
            return {name: bytes(self.device.queue.read_buffer(buffers[name])) for name in read}
        except wgpu.GPUError as error:
            raise DeviceError(one_line(error)) from error
        finally:
            for handle in buffers.values():
                handle.destroy()

    def allocate(self, size: int) -> Any:
        return self.device.create_buffer(size=size, usage=_USAGE)

    def upload(self, buffer: Buffer) -> Any:
        handle = self.allocate(buffer.size)
        self.device.queue.write_buffer(handle, 0, buffer.first_contents())
        return handle

    def pipeline(self, module: Module, dispatch: Dispatch) -> Pipeline:
        slots = tuple((b.group, b.binding, b.type) for b in dispatch.bindings)
        key = (module.sha256, dispatch.entry, dispatch.constants, slots)
        if key not in self._pipelines:
            try:
                self._pipelines[key] = self._compile(module, dispatch)
            except wgpu.GPUError as error:
                raise CompileError(one_line(error, module)) from error
        return self._pipelines[key]

    def bind(self, pipeline: Pipeline, dispatch: Dispatch, buffers: Mapping[str, Any]) -> Command:
        def entry(b: Binding) -> dict[str, Any]:
            resource = {"buffer": buffers[b.buffer], "offset": b.offset, "size": b.size}
            return {"binding": b.binding, "resource": resource}

        groups = tuple(
            self.device.create_bind_group(
                layout=layout, entries=[entry(b) for b in dispatch.bindings if b.group == group]
            )
            for group, layout in enumerate(pipeline.layouts)
        )
        return Command(pipeline.handle, groups, dispatch.workgroups)

    def submit(self, commands: Iterable[Command]) -> None:
        """Submits the commands in one pass, which costs far less than a submit for each."""
        self.device.queue.submit([self.encode(commands).finish()])

    def submitter(self, command_buffer: Any) -> Callable[[], object]:
        """A call that submits it, and runs no Python code. The caller keeps the buffer alive."""
        handles = ffi.new("WGPUCommandBuffer[]", [command_buffer._internal])
        return partial(lib.wgpuQueueSubmit, self.device.queue._internal, 1, handles)

    def encode(self, commands: Iterable[Command]) -> Any:
        """An encoder that holds the commands in one pass.

        wgpu-py's methods take three times as long as the C functions behind them, mostly to catch
        errors. A pass keeps its errors until the encoder is finished, so they are not lost here.
        """
        encoder = self.device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        handle, null = compute._internal, ffi.NULL
        use, bind = lib.wgpuComputePassEncoderSetPipeline, lib.wgpuComputePassEncoderSetBindGroup
        dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
        for command in commands:
            pipeline, groups, x, y, z = command.plain
            use(handle, pipeline)
            for index, group in groups:
                bind(handle, index, group, 0, null)
            dispatch(handle, x, y, z)
        compute.end()
        return encoder

    def _compile(self, module: Module, dispatch: Dispatch) -> Pipeline:
        if module.sha256 not in self._shaders:
            self._shaders[module.sha256] = self.device.create_shader_module(code=module.source)
        # Layouts are declared, because an automatic one drops the bindings that go unused.
        layouts = [
            self.device.create_bind_group_layout(
                entries=[
                    {
                        "binding": b.binding,
                        "visibility": wgpu.ShaderStage.COMPUTE,
                        "buffer": {"type": b.type},
                    }
                    for b in dispatch.bindings
                    if b.group == group
                ]
            )
            for group in range(1 + max((b.group for b in dispatch.bindings), default=-1))
        ]
        stage = {"module": self._shaders[module.sha256], "entry_point": dispatch.entry}
        if dispatch.constants:
            stage["constants"] = dict(dispatch.constants)
        handle = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=layouts), compute=stage
        )
        return Pipeline(handle, tuple(layouts))

    def _require(self, plan: Plan) -> None:
        for feature in plan.features:
            wide = feature == WIDE_SUBGROUPS
            if not (self.wide_subgroups if wide else feature in self.adapter.features):
                raise Unsupported(f"the adapter lacks the feature {feature}")
        require_limits(plan, self.device.limits)
