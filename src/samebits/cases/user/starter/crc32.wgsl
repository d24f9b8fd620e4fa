// The CRC-32 of each record of a message, one record for each invocation.

struct Settings {
  record_words: u32,
  polynomial: u32,
}

@group(0) @binding(0) var<storage, read> message: array<u32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<storage, read_write> checksums: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= arrayLength(&checksums) {
    return;
  }
  var crc = 0xFFFFFFFFu;
  for (var word = 0u; word < settings.record_words; word++) {
    crc ^= message[id.x * settings.record_words + word];
    for (var bit = 0u; bit < 32u; bit++) {
      crc = (crc >> 1u) ^ select(0u, settings.polynomial, (crc & 1u) == 1u);
    }
  }
  checksums[id.x] = ~crc;
}
