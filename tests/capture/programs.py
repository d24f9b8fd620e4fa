"""wgpu-py programs to capture: `python programs.py NAME`. Each prints what it reads, in hex."""

import asyncio
import os
import signal
import sys

import numpy as np
import wgpu
from wgpu.utils.compute import compute_with_buffers

# lavapipe, which allows offsets that SwiftShader does not.
adapter = next(
    each
    for each in wgpu.gpu.enumerate_adapters_sync()
    if each.info["backend_type"] == "Vulkan" and each.info["device"].startswith("llvmpipe")
)
device = adapter.request_device_sync()
USAGE = "STORAGE|COPY_SRC|COPY_DST"

MIX = """\
// @include "the program has expanded this.wgsl"
@id(7) override TIMES: u32 = 1u;
@group(0) @binding(0) var<uniform> add: vec4u;
@group(0) @binding(1) var<storage, read> given: array<u32>;
@group(1) @binding(3) var<storage, read_write> state: array<u32>;

@compute @workgroup_size(4)
fn mix_in(@builtin(global_invocation_id) id: vec3u) {
  state[id.x] = state[id.x] * TIMES + given[id.x] + add.x;
}
""".replace("\n", "\r\n")


def numbers(count, first=1):
    return np.arange(first, first + count, dtype="u4")


def filled(values, usage=USAGE, label=""):
    return device.create_buffer_with_data(data=values, usage=usage, label=label)


def show(buffer):
    print(bytes(device.queue.read_buffer(buffer)).hex())


def pipeline(code, layout="auto", label="", **constants):
    stage = {"module": device.create_shader_module(code=code), "constants": constants}
    return device.create_compute_pipeline(layout=layout, compute=stage, label=label)


def group(layout, resources):
    entries = [{"binding": at, "resource": each} for at, each in resources.items()]
    return device.create_bind_group(layout=layout, entries=entries)


def dispatch(encoder, line, *groups, count=2):
    step = encoder.begin_compute_pass()
    step.set_pipeline(line)
    for at, resources in enumerate(groups):
        step.set_bind_group(at, group(line.get_bind_group_layout(at), resources))
    step.dispatch_workgroups(count)
    step.end()


def alone(line, *groups, count=2):
    encoder = device.create_command_encoder()
    dispatch(encoder, line, *groups, count=count)
    device.queue.submit([encoder.finish()])


def frames():
    """The uniform changes between submits, and the host and the encoder meddle with the state."""
    line = pipeline(MIX, label="é: mix/../it", **{"7": 3})
    add = device.create_buffer(size=16, usage="UNIFORM|COPY_DST")
    given, state = filled(numbers(40_000)), filled(numbers(8, 50), label="state")
    groups = {0: add, 1: {"buffer": given}}, {3: state}
    for frame in range(4):
        encoder = device.create_command_encoder()
        dispatch(encoder, line, *groups)
        if frame == 1:
            encoder.copy_buffer_to_buffer(state, 4, given, 8, 12)
            encoder.clear_buffer(state, 8, 8)
            dispatch(encoder, line, *groups, count=1)
        # A write goes before the commands that were encoded earlier and submitted later.
        device.queue.write_buffer(add, 0, numbers(9), 4 * frame, 4)
        if frame == 2:
            device.queue.write_buffer(state, 24, numbers(1, 1000))
        if frame != 3:  # The last is never submitted.
            device.queue.submit([encoder.finish()])
    show(state)


def offsets():
    """A dynamic offset, and one that only this adapter allows."""
    entries = [
        {"binding": 1, "visibility": "COMPUTE", "buffer": {"type": "read-only-storage"}},
        {"binding": 0, "visibility": "COMPUTE", "buffer": {"has_dynamic_offset": True}},
    ]
    written = {"binding": 3, "visibility": "COMPUTE", "buffer": {"type": "storage"}}
    layouts = [device.create_bind_group_layout(entries=each) for each in (entries, [written])]
    line = pipeline(MIX, device.create_pipeline_layout(bind_group_layouts=layouts))
    unit = device.limits["min-storage-buffer-offset-alignment"]
    assert unit < 256
    add, given, state = filled(numbers(200), "UNIFORM"), filled(numbers(99)), filled(numbers(99))
    first = group(
        layouts[0], {0: {"buffer": add, "size": 16}, 1: {"buffer": given, "offset": unit}}
    )
    encoder = device.create_command_encoder()
    step = encoder.begin_compute_pass()
    step.set_pipeline(line)
    for offset, dynamic in ((0, 256), (unit, 512), (0, 0)):
        step.set_bind_group(0, first, [99, dynamic], 1, 1)
        step.set_bind_group(1, group(layouts[1], {3: {"buffer": state, "offset": offset}}))
        step.dispatch_workgroups(20)
    step.end()
    device.queue.submit([encoder.finish()])
    show(state)


def indirect():
    """The counts are computed, and change again within the pass."""
    stage = wgpu.ProgrammableStage(module=device.create_shader_module(code=MIX))

    async def made():
        return await device.create_compute_pipeline_async(layout="auto", compute=stage)

    line, counts = asyncio.run(made()), filled(np.uint32([0, 0, 1, 1]), "STORAGE|INDIRECT")
    add, given = filled(np.zeros(4, "u4"), "UNIFORM"), filled(np.uint32([0, 1, *[0] * 6, 5, 5]))
    state, layouts = filled(numbers(16)), [line.get_bind_group_layout(at) for at in (0, 1)]
    encoder = device.create_command_encoder()
    step = encoder.begin_compute_pass()
    step.set_pipeline(line)
    step.set_bind_group(0, group(layouts[0], {0: add, 1: given}))
    for _ in range(2):
        step.set_bind_group(1, group(layouts[1], {3: counts}))
        step.dispatch_workgroups(1)
        step.set_bind_group(1, group(layouts[1], {3: state}))
        step.dispatch_workgroups_indirect(counts, 4)
    step.dispatch_workgroups(0)
    step.end()
    device.queue.submit([encoder.finish()])
    show(state)


HALVE = """
@group(0) @binding(0) var<storage, read> given: array<f32>;
@group(0) @binding(1) var<storage, read_write> halves: array<f32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
  halves[id.x] = given[id.x] * 0.5;
}
"""


def separate():
    """Three computations, of which one repeats another."""
    for code in (HALVE, HALVE, HALVE.replace("f32", "u32").replace("* 0.5", "/ 2u")):
        print(compute_with_buffers({0: np.float32([1, 3])}, {1: (2, "I")}, code)[1].hex())


def textures():
    """A pass reads a texture and a draw writes a buffer. Of three later passes, one is clear."""
    reads = """
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var<storage, read_write> out: array<f32>;
    @compute @workgroup_size(1) fn sample() { out[0] = textureLoad(image, vec2u(), 0).x; }
    @vertex fn corner() -> @builtin(position) vec4f { return vec4f(); }
    @fragment fn paint() -> @location(0) vec4f { out[0] = 1.0; return vec4f(); }
    """
    usage = "TEXTURE_BINDING|RENDER_ATTACHMENT"
    image = device.create_texture(size=(1, 1, 1), format="rgba8unorm", usage=usage).create_view()
    sampled, painted, plain, out = (filled(np.float32([4, 8])) for _ in range(4))
    alone(pipeline(reads, label="sample\x1b"), {0: image, 1: sampled})
    module = device.create_shader_module(code=reads)
    fragment = {"module": module, "targets": [{"format": "rgba8unorm"}]}
    line = device.create_render_pipeline(
        layout="auto", vertex={"module": module}, fragment=fragment
    )
    encoder = device.create_command_encoder()
    target = {"view": image, "load_op": "load", "store_op": "store"}
    step = encoder.begin_render_pass(color_attachments=[target])
    step.set_pipeline(line)
    step.set_bind_group(0, group(line.get_bind_group_layout(0), {1: painted}))
    step.draw(3)
    step.end()
    device.queue.submit([encoder.finish()])
    for given in (sampled, painted, plain):
        alone(pipeline(HALVE), {0: given, 1: filled(numbers(2)) if given is not plain else out})
    show(out)


def crash():
    frames()
    sys.stdout.flush()
    os.kill(os.getpid(), signal.SIGKILL)


globals()[sys.argv[1]]()
