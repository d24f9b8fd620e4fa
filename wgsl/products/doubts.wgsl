// A word for each tile of `quick.wgsl`, which is 1 if it left that tile to `careful.wgsl`.

fn doubt_at(corner: vec2u, z: u32, tile: vec2u) -> u32 {
  let tiles = (vec2u(params.rows, params.columns) + tile - 1u) / tile;
  return (z * tiles.x + corner.x / tile.x) * tiles.y + corner.y / tile.y;
}
