// A flock of birds on a square whose edges join. Each bird keeps clear of its neighbours, matches
// their course, drifts toward their middle and flees a hawk. It is chaotic: a change in the last
// bit of one number soon moves every bird.

struct Bird {
  position: vec2f,
  velocity: vec2f,
}

const DT = 0.05;
const SIGHT = 0.18;
const CRUISE = 0.4;

// The first of them is the hawk.
@group(0) @binding(0) var<storage, read> before: array<Bird>;
@group(0) @binding(1) var<storage, read_write> after: array<Bird>;

// The shortest way from one point to another, which may cross an edge.
fn way(start: vec2f, end: vec2f) -> vec2f {
  let straight = end - start;
  return straight - round(straight);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let count = arrayLength(&before);
  if id.x >= count {
    return;
  }
  let bird = before[id.x];

  var steer = vec2f();
  for (var k = 1u; k < count; k++) {
    let other = before[k];
    let offset = way(bird.position, other.position);
    let squared = dot(offset, offset);
    if k != id.x && squared < SIGHT * SIGHT {
      let pull = 2.0 - 0.03 / (squared + 0.0004);
      steer += pull * offset + 0.3 * (other.velocity - bird.velocity);
    }
  }

  if id.x == 0u {
    steer += 4.0 * way(bird.position, before[1].position);
  } else {
    let threat = way(bird.position, before[0].position);
    steer -= 40.0 * exp(-40.0 * dot(threat, threat)) * threat;
  }

  let heading = normalize(bird.velocity + DT * steer);
  let velocity = heading * select(CRUISE, 1.3 * CRUISE, id.x == 0u);
  after[id.x] = Bird(fract(bird.position + DT * velocity), velocity);
}
