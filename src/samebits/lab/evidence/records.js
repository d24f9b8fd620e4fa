// Records, as manifest.json holds them. A site is an adapter on a host, and every record is one.

export function adapterKey({ vendor, architecture, device, description, backend, index }) {
  return [vendor, architecture, device, description, backend, index].join("|");
}

/** A short name for people. Mesa's Vulkan driver calls itself llvmpipe; this does not. */
export function adapterName({ vendor, device, description, backend, index }) {
  const name = backend === "Vulkan" ? device.replace(/^llvmpipe/, "lavapipe") : device;
  return `${name || description || vendor} [${backend}]${index ? ` #${index + 1}` : ""}`;
}

const fold = (text) => text.toUpperCase().toLowerCase();

/** Whether `text` is part of the adapter's name, vendor or description, in any case. */
export function adapterMatches(adapter, text) {
  const vendor = adapter.vendor === "llvmpipe" ? "" : adapter.vendor;
  const names = [adapterName(adapter), vendor, adapter.architecture, adapter.description];
  return text === adapterKey(adapter) || names.some((name) => fold(name).includes(fold(text)));
}

export const siteOf = ({ adapter, substrate, host }) => ({ adapter, substrate, host });
export const siteOrder = ({ adapter, host }) => [adapterKey(adapter), host];
export const siteId = (site) => JSON.stringify(siteOrder(site));
export const siteName = ({ adapter, host }) => `${adapterName(adapter)} on ${host}`;
export const recordOrder = (record) => [record.kernel, ...siteOrder(record)];

/** Whether the signer ran this as a WebGPU adapter. Only such a site shows agreement. */
export const witnessed = ({ substrate }) => substrate === "hardware" || substrate === "software";

/** Whether this is the CPU reference, on a real or an emulated CPU. */
export const isReference = ({ substrate }) => substrate === "reference" || substrate === "emulated";

/** Orders two lists of strings of one length, by UTF-16 code units. */
export function compare(one, other) {
  const at = one.findIndex((text, index) => text !== other[index]);
  return at < 0 ? 0 : one[at] < other[at] ? -1 : 1;
}

/** Each site as its last record describes it, with its `records`, in a manifest's order. */
export function sitesOf(records) {
  const sites = Array.from(Map.groupBy(records, siteId).values(), (own) => ({
    ...siteOf(own.at(-1)),
    records: own,
  }));
  return sites.sort((a, b) => compare(siteOrder(a), siteOrder(b)));
}

export const kernelsOf = (records) => new Set(records.map((record) => record.kernel));

export const featuresOf = (sites) => new Set(sites.flatMap((site) => site.adapter.features));
