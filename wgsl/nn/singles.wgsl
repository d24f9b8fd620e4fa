// Rows of any width and place are read and written a word at a time.

alias Item = u32;

fn item_of(last_four: vec4u) -> Item {
  return last_four.w;
}

// `rms.wgsl` is for quads alone.
fn normed_directly(which: u32, thread: u32) -> bool {
  return false;
}
