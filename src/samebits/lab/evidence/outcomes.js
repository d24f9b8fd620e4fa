// The rules that give a record its outcome. The lab and the verifier both apply these.

import { adapterKey, isReference } from "./records.js";

/** What a declared exception must match, as one string. */
export const mismatch = (...parts) => JSON.stringify(parts);

/** The record with the outcome that the rules give it, whatever outcome it claims. */
export function judged(record, pin, exceptions = new Map()) {
  const [outcome, reason = null] = derive(record, pin, exceptions);
  if (outcome === record.outcome && (record.reason || !reason)) return record;
  return { ...record, outcome, reason };
}

function derive(record, pin, exceptions) {
  const { outputSha256: hash, rerunSha256: again, status } = record;
  if (hash === null) {
    // With no hash to go by, only the signer can tell a skip from a failure.
    if (record.outcome === "skip" && record.reason) return ["skip", record.reason];
    return ["fail", record.reason || "it gave no output, and no reason"];
  }
  if (record.compileErrors.length) return ["fail", "it gave an output in spite of compile errors"];
  const key = adapterKey(record.adapter);
  if (pin.output && hash !== pin.output.sha256) {
    const excuse = exceptions.get(mismatch(key, record.kernel, hash, pin.output.sha256));
    if (excuse) return ["exception", excuse.reason];
  }
  if (!status.count || !record.outputBytes) return ["fail", "it wrote nothing"];
  if (pin.contract === "control") {
    return again || isReference(record) ? ["observed"] : ["fail", "a control must run twice"];
  }
  if (!pin.output) return ["fail", "the case has no pin"];
  const { sha256, count, flags } = pin.output;
  if (hash !== sha256 || (again ?? hash) !== sha256)
    return ["fail", "its output differs from the pin"];
  if (status.count !== count)
    return ["fail", `its count is ${status.count}, and the pin's is ${count}`];
  if (status.flags !== flags)
    return ["fail", `its flags are ${status.flags}, and the pin's are ${flags}`];
  if (key === pin.pinnedBy)
    return ["observed", "this adapter gave the pin, so it cannot confirm it"];
  return ["pass"];
}

/** With no digest for its family there is no oracle, which is a skip and never a pass. */
export function oracleOutcome({ expectedSha256, outputSha256, engaged }) {
  if (expectedSha256 === null) return "skip";
  return engaged && outputSha256 === expectedSha256 ? "pass" : "fail";
}

/** What the records of one control show. The CPU reference is no adapter, and is left out. */
export function classify(records) {
  const seen = records.filter((record) => record.outcome === "observed" && !isReference(record));
  if (new Set(seen.map((record) => record.outputSha256)).size > 1) return "divergent";
  if (seen.some((record) => record.rerunSha256 !== record.outputSha256)) return "run-to-run only";
  return seen.length ? "agreeing" : "not run";
}

export function classifyControls(records) {
  const controls = records.filter((record) => record.contract === "control");
  const groups = Map.groupBy(controls, (record) => record.kernel);
  return new Map(Array.from(groups, ([kernel, own]) => [kernel, classify(own)]));
}
