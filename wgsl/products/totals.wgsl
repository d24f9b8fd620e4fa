// The four cells of a tile that is not quick, and the totals of their blocks, which are added in
// integers. Loops work on the first cell and then turn the next there, so all stay in registers.

// @include "walk.wgsl"
// @include "integer/soft_fma.wgsl"

const BLOCK = 256u;

alias Cells = array<vec4u, 4>;

var<private> sums: Cells;
var<private> totals: Cells;

fn turned(cells: Cells, last: vec4u) -> Cells {
  return Cells(cells[1], cells[2], cells[3], last);
}

fn soft_fma4(x: u32, y: vec4u, sum: vec4u) -> vec4u {
  return vec4u(soft_fma(x, y.x, sum.x), soft_fma(x, y.y, sum.y), soft_fma(x, y.z, sum.z), soft_fma(x, y.w, sum.w));
}

fn resume() {
  if params.resumed != 0u {
    for (var cell = 0u; cell < 4u; cell++) {
      totals = turned(totals, load_cell(cell));
    }
    storageBarrier();
  }
}

// Adds to the first cell's total, and turns.
fn add_block(sum: vec4u) {
  let x = totals[0];
  totals = turned(totals, vec4u(soft_add(x.x, sum.x), soft_add(x.y, sum.y), soft_add(x.z, sum.z), soft_add(x.w, sum.w)));
  sums = turned(sums, vec4u());
}

fn store() {
  for (var cell = 0u; cell < 4u; cell++) {
    store_cell(cell, totals[0]);
    totals = turned(totals, vec4u());
  }
}
