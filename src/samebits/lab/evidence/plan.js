// A plan, as plans/SHA256.json holds it.

import { InputError } from "./causes.js";

const BINDING_ALIGNMENT = 256;

export const outputSize = ({ shape }) => 4 * shape.reduce((a, b) => a * b, 1);

/** Cuts the bytes of all the outputs into those of each. */
export function split(data, outputs) {
  let end = 0;
  return outputs.map((output) => data.subarray(end, (end += outputSize(output))));
}

/** Refuses a plan that refers to what it lacks, or that WebGPU would reject at submit. */
export function checkPlan(plan) {
  const sizes = new Map(plan.buffers.map(({ name, size }) => [name, size]));
  const modules = new Set(plan.modules.map(({ name }) => name));
  if (sizes.size < plan.buffers.length || modules.size < plan.modules.length) {
    throw new InputError("two buffers or two modules of the plan have one name");
  }

  function inside(what, { buffer, offset }, size) {
    if (!sizes.has(buffer))
      throw new InputError(`${what} names the buffer '${buffer}', which the plan lacks`);
    if (offset % 4 || size % 4 || !(offset + size <= sizes.get(buffer))) {
      throw new InputError(`${what} is not a run of whole words inside the buffer '${buffer}'`);
    }
  }

  for (const [name, size] of sizes) {
    if (!size || size % 4)
      throw new InputError(`the buffer '${name}' must be one or more 4-byte words long`);
  }
  for (const output of plan.outputs)
    inside(`the output '${output.name}'`, output, outputSize(output));
  for (const word of [plan.count, plan.flags].filter(Boolean)) inside("a status word", word, 4);
  for (const [index, { module, entry, bindings }] of plan.dispatches.entries()) {
    const what = `dispatch ${index} (${entry})`;
    if (!modules.has(module))
      throw new InputError(`${what} names the module '${module}', which the plan lacks`);
    const written = new Set(
      bindings.filter(({ type }) => type === "storage").map(({ buffer }) => buffer),
    );
    for (const binding of bindings) {
      const { buffer, offset, size, type } = binding;
      inside(`a binding of ${what}`, binding, size);
      if (!size || offset % BINDING_ALIGNMENT) {
        throw new InputError(`${what} binds an empty or unaligned part of '${buffer}'`);
      }
      if (type !== "storage" && written.has(buffer)) {
        throw new InputError(`${what} binds '${buffer}' both read-only and writable`);
      }
    }
  }
}
