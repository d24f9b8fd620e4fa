// Works out every outcome again, and finds where a signed bundle contradicts itself.

import { sha256Hex, sum } from "../../runners/browser/bytes.js";
import { cause } from "./causes.js";
import { entries, equal } from "./documents.js";
import { classifyControls, judged, oracleOutcome } from "./outcomes.js";
import { outputSize, split } from "./plan.js";
import { siteId, siteName, siteOf, sitesOf } from "./records.js";

/** The `records` and `oracles` with the outcomes that their hashes give, and the `contradictions`. */
export async function rederive(bundle) {
  const { manifest, cases, exceptions } = bundle;
  const sites = new Map(sitesOf(manifest.records).map((site) => [siteId(site), siteOf(site)]));
  const parts = new Map();
  const records = [];
  const faults = [];
  for (const record of manifest.records) {
    const site = sites.get(siteId(record));
    const own = cases.get(record.kernel);
    let fault =
      siteFault(record, site) ??
      planFault(record, own) ??
      (await outputFault(record, bundle, parts));
    const derived = fault
      ? { ...record, outcome: "fail", reason: fault }
      : judged(record, own.pin, exceptions);
    if (!fault && derived.outcome !== record.outcome) {
      fault = `its hashes and counts make it ${derived.outcome}${derived.reason ? ` (${derived.reason})` : ""}`;
    }
    if (fault)
      faults.push(`${record.kernel} on ${siteName(site)} claims ${record.outcome}, but ${fault}`);
    records.push({ ...derived, ...site });
  }
  const oracles = manifest.oracles.map((oracle) => ({ ...oracle, outcome: oracleOutcome(oracle) }));
  const all = [...faults, ...summaryFaults(manifest, records, sites)];
  return { records, oracles, contradictions: all.map((fault) => cause("contradiction", fault)) };
}

function siteFault(record, site) {
  return equal(siteOf(record), site) ? null : "other records describe that adapter otherwise";
}

function planFault(record, own) {
  if (!own) return "no suite of the bundle has that case";
  const last = own.plan.dispatches.at(-1);
  const outputs = record.outputSha256 ? own.plan.outputs : [];
  const outline = ({ name, type, shape }) => [name, type, shape];
  const repeated = {
    contract: [record.contract, own.pin.contract],
    planSha256: [record.planSha256, own.pin.planSha256],
    wgslSha256: [record.wgslSha256, own.wgslSha256],
    workgroups: [record.dispatch.workgroups, last.workgroups],
    workgroupSize: [record.dispatch.workgroupSize, last.workgroupSize],
    outputs: [record.outputs.map(outline), outputs.map(outline)],
    outputBytes: [String(record.outputBytes), String(sum(outputs.map(outputSize)))],
  };
  const wrong = Object.keys(repeated).filter((name) => !equal(...repeated[name]));
  return wrong.length ? `it differs from the case's plan in ${wrong.join(", ")}` : null;
}

/** `parts` remembers the output hashes that go with each plan and outputSha256. */
async function outputFault(record, { members }, parts) {
  if (record.outputSha256 === null)
    return record.rerunSha256 ? "it has a second hash and no first" : null;
  const whole = record.planSha256 + record.outputSha256;
  if (!parts.has(whole))
    parts.set(whole, await partHashes(record, members.get(`blobs/${record.outputSha256}`)));
  const claimed = record.outputs.map(({ sha256 }) => sha256);
  return equal(claimed, parts.get(whole))
    ? null
    : "its outputs' hashes do not go with its outputSha256";
}

/** Each output's hash, from the best source that there is. */
function partHashes({ outputs, outputBytes, outputSha256 }, data) {
  if (data && data.length !== outputBytes) return [];
  if (outputs.length === 1) return [outputSha256];
  return data
    ? Promise.all(split(data, outputs).map(sha256Hex))
    : outputs.map(({ sha256 }) => sha256);
}

function* summaryFaults(manifest, records, sites) {
  const both = [new Map(entries(manifest.controls)), classifyControls(records)];
  for (const kernel of [...new Set(both.flatMap((controls) => [...controls.keys()]))].sort()) {
    const [said, found] = both.map((controls) => controls.get(kernel) ?? "not a control");
    if (said !== found)
      yield `${kernel} is classified as ${said}, but its records make it ${found}`;
  }
  for (const oracle of manifest.oracles) {
    const { kernel, host, outcome } = oracle;
    const found = oracleOutcome(oracle);
    if (outcome !== found)
      yield `${kernel} on ${host} claims ${outcome}, but its digests make it ${found}`;
  }
  for (const { adapter, host } of manifest.probes) {
    if (!sites.has(JSON.stringify([adapter, host]))) {
      yield `there is a probe of ${adapter} on ${host}, which has no records`;
    }
  }
}
