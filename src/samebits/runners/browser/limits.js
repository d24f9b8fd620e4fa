// What a plan needs of an adapter's limits. A plan that is past one is skipped, and is not at fault.

const ofType = (bindings, uniform) =>
  bindings.filter(({ type }) => (type === "uniform") === uniform);
const sizes = (bindings) => bindings.map(({ size }) => size);

// By WebGPU's names. Each gives what one dispatch needs.
const NEEDS = {
  maxStorageBufferBindingSize: ({ bindings }) => sizes(ofType(bindings, false)),
  maxUniformBufferBindingSize: ({ bindings }) => sizes(ofType(bindings, true)),
  maxStorageBuffersPerShaderStage: ({ bindings }) => ofType(bindings, false).length,
  maxUniformBuffersPerShaderStage: ({ bindings }) => ofType(bindings, true).length,
  maxBindGroups: ({ bindings }) => bindings.map(({ group }) => group + 1),
  maxBindingsPerBindGroup: ({ bindings }) => bindings.map(({ binding }) => binding + 1),
  maxComputeWorkgroupsPerDimension: ({ workgroups }) => workgroups,
  maxComputeInvocationsPerWorkgroup: ({ workgroupSize: [x, y, z] }) => x * y * z,
  maxComputeWorkgroupSizeX: ({ workgroupSize }) => workgroupSize[0],
  maxComputeWorkgroupSizeY: ({ workgroupSize }) => workgroupSize[1],
  maxComputeWorkgroupSizeZ: ({ workgroupSize }) => workgroupSize[2],
};

const excess = (limit, need, limits) =>
  need > limits[limit] && `the plan needs a ${limit} of ${need}; the adapter's is ${limits[limit]}`;

/** The first limit that the plan's document shows it to be past, in words, if there is one. */
export function planExcess({ buffers, dispatches }, limits) {
  const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
  const needs = [
    ["maxBufferSize", sizes(buffers)],
    ...Object.entries(NEEDS).map(([limit, of]) => [limit, dispatches.flatMap(of)]),
  ];
  return needs.map(([limit, all]) => excess(limit, most(all), limits)).find(Boolean);
}

// Only the compiler knows a kernel's workgroup memory, and WebGPU reports too much of it as it does
// any other error. These two read Chromium's words for it.

/** From the message of a pipeline that could not be made. */
export function pipelineExcess(message, limits) {
  const bytes = /^The total use of workgroup storage \((\d+) bytes\)/.exec(message)?.[1];
  return excess("maxComputeWorkgroupStorageSize", Number(bytes), limits);
}

/** From a module's messages: Tint refuses a very long array before it adds up any memory. */
export function moduleExcess(messages, code, limits) {
  const [error, ...others] = messages.filter(({ type }) => type === "error");
  const count = /^array count \((\d+)\) must be less than/.exec(error?.message)?.[1];
  if (!count || others.length) return null;
  const variable = messages.find(({ message }) => message.startsWith("while instantiating 'var'"));
  const most = limits.maxComputeWorkgroupStorageSize;
  const inWorkgroup = variable && /^var\s*<\s*workgroup\b/.test(code.slice(variable.offset));
  return (
    inWorkgroup &&
    count > most &&
    `the plan needs a workgroup array of ${count} elements; ` +
      `the adapter's maxComputeWorkgroupStorageSize is ${most}`
  );
}
