// Copies rows between a table and a packed array: row i of the array is the table's row
// indices[i]. The table is bound from row `first_row` on, and other rows are left alone.

struct Params {
  count: u32,
  width: u32,
  stride: u32,
  first_row: u32,
  table_rows: u32,
  into_table: u32,
  indices_at: u32,
  source_at: u32,
  destination_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> indices: array<u32>;
@group(0) @binding(2) var<storage, read> source: array<u32>;
@group(0) @binding(3) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let column = id.x % params.width;
  let i = id.x / params.width;
  if i >= params.count {
    return;
  }
  let row = indices[params.indices_at + i] - params.first_row;
  if row < params.table_rows {
    let rows = select(vec2u(row, i), vec2u(i, row), params.into_table != 0u);
    let at = rows * params.stride + column;
    destination[params.destination_at + at.y] = source[params.source_at + at.x];
  }
}
