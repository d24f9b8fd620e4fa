// Rows that begin and end on a multiple of four words are read and written four at a time.

alias Item = vec4u;

fn item_of(last_four: vec4u) -> Item {
  return last_four;
}
