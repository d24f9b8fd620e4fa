// Softmax, or with `params.mode` its logarithm. The facts are the maximum, and what `scale` or
// `log_scale` gives. The functions that are not here are those of ops/scalar/rowwise.py.

// @include "rows.wgsl"

const FINISH = 2u;

fn advance(stage: u32) {
  if stage == 0u {
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[i] = f_height(held[i]);
    }
  } else if (params.mode == 0u) | (params.first != FINISH) {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        terms[i] = term(held[i], facts.x);
      }
    }
    if params.mode == 0u {
      held = terms;
    }
  }
}

fn is_skipped(stage: u32) -> bool {
  return false;
}

fn learn(stage: u32, total: u32, so_far: vec4u, led: u32) -> vec4u {
  var more = so_far;
  if stage == 0u {
    more.x = f_of_height(total);
  } else if params.mode == 0u {
    more.y = scale(total, so_far.x);
  } else {
    more.y = log_scale(total, so_far.x);
  }
  return more;
}

fn finish() {
  if params.mode == 0u {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        terms[i] = share(held[i], facts.y);
      }
    }
  } else {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        terms[i] = log_share(held[i], facts.x, facts.y);
      }
    }
  }
  put_terms();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  by_stages(group, thread);
}
