suite: flock
cases:
  - &flight
    name: soft
    harden: soft
    buffers:
      birds: {file: birds.npy}
      between: {zeros: 512}
    repeat: 500
    passes:
      - {wgsl: flock.wgsl, workgroups: [1], bind: [birds, between]}
      - {wgsl: flock.wgsl, workgroups: [1], bind: [between, birds]}
    outputs:
      - {buffer: birds, type: f32, shape: [32, 4]}

  - <<: *flight
    name: auto
    harden: auto

  # The same shader as it is written, to show that adapters then differ.
  - name: unhardened
    contract: control
    buffers:
      birds: {file: birds.npy}
      between: {zeros: 512}
    repeat: 500
    passes:
      - {wgsl: flock.wgsl, workgroups: [1], bind: [birds, between]}
      - {wgsl: flock.wgsl, workgroups: [1], bind: [between, birds]}
    outputs:
      - {buffer: birds, type: f32, shape: [32, 4]}
