# Sorts 1000 keys, a byte at a time. make_keys.py wrote the keys, and NumPy's answer.
version: 1
suite: sorting
cases:
  - name: radix
    buffers:
      keys: {file: keys.npy}
      places: {zeros: 4096}  # 256 digits in each of 4 tiles
      odd: {zeros: 4000}
      even: {zeros: 4000}
      sorted: {output: 4000, expect: sorted.npy}
    passes:
      - {wgsl: sort.wgsl, entry: count, workgroups: [4], constants: {SHIFT: 0}, bind: [keys, places]}
      - {wgsl: sort.wgsl, entry: scan, workgroups: [1], bind: [places]}
      - {wgsl: sort.wgsl, entry: scatter, workgroups: [4], constants: {SHIFT: 0}, bind: [keys, places, odd]}

      - {wgsl: sort.wgsl, entry: count, workgroups: [4], constants: {SHIFT: 8}, bind: [odd, places]}
      - {wgsl: sort.wgsl, entry: scan, workgroups: [1], bind: [places]}
      - {wgsl: sort.wgsl, entry: scatter, workgroups: [4], constants: {SHIFT: 8}, bind: [odd, places, even]}

      - {wgsl: sort.wgsl, entry: count, workgroups: [4], constants: {SHIFT: 16}, bind: [even, places]}
      - {wgsl: sort.wgsl, entry: scan, workgroups: [1], bind: [places]}
      - {wgsl: sort.wgsl, entry: scatter, workgroups: [4], constants: {SHIFT: 16}, bind: [even, places, odd]}

      - {wgsl: sort.wgsl, entry: count, workgroups: [4], constants: {SHIFT: 24}, bind: [odd, places]}
      - {wgsl: sort.wgsl, entry: scan, workgroups: [1], bind: [places]}
      - {wgsl: sort.wgsl, entry: scatter, workgroups: [4], constants: {SHIFT: 24}, bind: [odd, places, sorted]}
