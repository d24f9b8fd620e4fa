// Takes every value to be tame.

const GUARDED = false;

fn f_add(a: u32, b: u32) -> u32 {
  return tame_add(a, b);
}

fn f_mul(a: u32, b: u32) -> u32 {
  return tame_mul(a, b);
}
