# samebits check suite.yaml   runs the kernel by the specification, with no GPU
# samebits pin suite.yaml     records what it gives, after a change that you meant
# samebits run suite.yaml     runs it on every adapter, and signs the evidence
version: 1
suite: checksums
cases:
  - name: crc32
    wgsl: crc32.wgsl
    workgroups: [1]
    buffers:  # group 0, in binding order
      # The message. `file: message.bin` reads raw bytes, or a .npy file.
      - u32: [0x656D6173, 0x74696220, 0x6F202C73, 0x7665206E, 0x20797265, 0x21555047]
      # The settings: two words in a record, and the polynomial.
      - u32: [2, 0xEDB88320]
      # Twelve bytes of output. `expect` is optional; these are zlib's answers.
      - output: 12
        expect: {u32: [0x87B23F49, 0x11767263, 0x8AE834C2]}
