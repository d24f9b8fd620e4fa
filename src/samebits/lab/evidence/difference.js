// Finds the first output word in which an adapter leaves the reference, and by how much.

import { split } from "./plan.js";

const SIGN = 0x80000000;
const INFINITY = 0x7f800000;

export function firstDifference(plan, expected, observed) {
  if (expected.length !== observed.length) return null;
  const [wanted, got] = [expected, observed].map((data) => split(data, plan.outputs));
  for (const [n, { name, buffer, type, offset }] of plan.outputs.entries()) {
    const [one, other] = [wanted[n], got[n]].map((bytes) => new Uint32Array(bytes.slice().buffer));
    const index = one.findIndex((word, at) => word !== other[at]);
    if (index < 0) continue;
    const writes = ({ bindings }) =>
      bindings.some((b) => b.buffer === buffer && b.type === "storage");
    const dispatch = Math.max(0, plan.dispatches.findLastIndex(writes));
    return {
      operation: `the output ${name}`,
      dispatch,
      entry: plan.dispatches[dispatch].entry,
      buffer,
      index: offset / 4 + index,
      expected: bits(one[index]),
      observed: bits(other[index]),
      ulps: type === "f32" ? ulps(one[index], other[index]) : null,
      differing: one.reduce((count, word, at) => count + (word !== other[at]), 0),
      of: one.length,
    };
  }
  return null;
}

const bits = (word) => `0x${word.toString(16).padStart(8, "0")}`;

/** How many steps from one binary32 to the other, by their bits. A NaN is at no distance. */
function ulps(...words) {
  if (words.some((word) => word % SIGN > INFINITY)) return null;
  const [a, b] = words.map((word) => (word >= SIGN ? SIGN - word : word));
  return Math.abs(a - b);
}
