// Every tile of a matrix product, whatever its factors hold.

fn takes_tile(corner: vec2u) -> bool {
  return true;
}
