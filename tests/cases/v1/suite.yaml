# A version 1 suite with every key. It and its pins stay as they are, for every later release.
version: 1
suite: stored
cases:
  - name: short
    wgsl: kernels.wgsl
    entry: add
    workgroups: [1]
    constants: {STEP: -2}
    buffers:
      - i32: [-1, 0, 1, 0x10]
      - {output: 16, expect: {i32: [-3, -2, -1, 14]}}
  - name: general
    contract: integer
    max_steps: 100000
    buffers:
      numbers: {file: numbers.npy}
      scratch: {zeros: 512}
      factor: {u32: [3]}
    passes:
      - &first
        wgsl: kernels.wgsl
        entry: add
        workgroups: 1
        constants: {"5": 10}
        bind: [numbers, {buffer: scratch, offset: 256, size: 16}]
      - <<: *first
        entry: scale
        workgroups: [1, 1, 1]
        bind: {"0.1": {buffer: scratch, offset: 256}, "1.0": factor}
    outputs:
      - {buffer: scratch, name: scaled, type: i32, shape: [2, 2], offset: 256, expect: scaled.bin}
      - scratch
  - name: floats
    contract: pinned
    features: []
    wgsl: floats.wgsl
    workgroups: [1]
    buffers:
      - f32: [1.5, -.inf]
      - {output: 8, expect: {f32: [3, -.inf]}}
  - name: watched
    contract: control
    wgsl: floats.wgsl
    workgroups: [1]
    buffers: [{f32: [1, 2e-3]}, {output: 8}]
