// What people are told of controls, in the words of `samebits.evidence.render.controls`.

import { classify } from "./outcomes.js";
import { isReference, sitesOf } from "./records.js";

export const UNLIKE = "unlike the CPU";

const observed = (records) =>
  records.filter(({ contract, outcome }) => contract === "control" && outcome === "observed");
const hashesOf = (records) =>
  [...new Set(records.flatMap((r) => [r.outputSha256, r.rerunSha256]))]
    .filter(Boolean)
    .sort()
    .join();

/** What the CPU reference gave, from the records of one control. It is "" if that did not run. */
export const cpuHashes = (records) =>
  hashesOf(observed(records).filter(({ substrate }) => substrate === "reference"));

/** A control's classification, but it takes two to agree, and none that is unlike the CPU. */
export function controlRemark(records, cpu = cpuHashes(records)) {
  const classification = classify(records);
  if (classification !== "agreeing") return classification;
  const seen = observed(records).filter((record) => !isReference(record));
  if (cpu && cpu !== hashesOf(seen)) return UNLIKE;
  if (sitesOf(seen).length > 1) return classification;
  return cpu ? "like the CPU" : "on one adapter";
}

/** Of the controls that both a site and the CPU reference `ran`, how many are `unlike`. */
export function likeness({ substrate, records }, byCase) {
  const differs = observed(substrate === "reference" ? [] : records).flatMap((record) => {
    const cpu = cpuHashes(byCase.get(record.kernel));
    return cpu ? [cpu !== hashesOf([record])] : [];
  });
  return { unlike: differs.filter(Boolean).length, ran: differs.length };
}
