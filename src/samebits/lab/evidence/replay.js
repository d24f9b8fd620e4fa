// Runs a verified bundle's plans here, each within limits, and adds what they give to its verdict.

import { sum } from "../../runners/browser/bytes.js";
import { InputError, cause } from "./causes.js";
import { makeRecord, runCase } from "./execution.js";
import { outputSize } from "./plan.js";
import { adapterName, featuresOf } from "./records.js";
import { SETUP } from "./setup.js";
import { promised, ranCases, without } from "./verdict.js";
import { some } from "./words.js";

/** `inputs` has withheld data by hash. */
const blobsOf = (members, inputs) => (hash) =>
  members.get(`wgsl/${hash}.wgsl`) ?? members.get(`blobs/${hash}`) ?? inputs.get(hash);

/** Whether the case reads data that is in neither the bundle nor `inputs`. */
export const withheldFrom = ({ plan }, { members }, inputs) =>
  plan.buffers.some(({ sha256 }) => sha256 && !blobsOf(members, inputs)(sha256));

/** A record of each of the cases, from the best of the runners that will run it. */
export async function* replay({ members }, cases, runners, inputs) {
  const blob = blobsOf(members, inputs);
  for (const runner of runners) await runner.again();
  const deadline = performance.now() + 1000 * SETUP.replay.total_seconds;
  for (const own of cases) {
    const misfit = own.plan.buffers.find((b) => b.sha256 && blob(b.sha256).length !== b.size);
    if (misfit) throw new InputError(`${own.kernel}: the buffer ${misfit.name} is not of its size`);
    const reason = excess(own.plan, deadline);
    const expected = members.get(`blobs/${own.pin.output?.sha256}`);
    yield reason
      ? makeRecord(runners[0], own, { reason })
      : await runOnAny(runners, own, blob, expected);
  }
}

/** The record of the first adapter that does not decline the case, or else the first refusal. */
async function runOnAny(runners, ...work) {
  let declined;
  for (const runner of runners) {
    const record = await runCase(runner, ...work);
    if (record.outcome !== "skip" || record.compileErrors.length) return record;
    declined ??= record;
  }
  return declined;
}

function excess({ buffers, outputs, dispatches }, deadline) {
  const limits = SETUP.replay;
  const size = Math.max(sum(buffers.map((buffer) => buffer.size)), sum(outputs.map(outputSize)));
  if (size > limits.buffer_bytes)
    return `it needs ${size} bytes, past a replay's limit of ${limits.buffer_bytes}`;
  if (dispatches.length > limits.dispatches) {
    return `it has ${dispatches.length} dispatches, past a replay's limit of ${limits.dispatches}`;
  }
  if (performance.now() > deadline)
    return `it was not reached within a replay's limit of ${limits.total_seconds} s`;
  return null;
}

/**
 * Each case that is not a control must give its pin. A missing feature excuses only a built-in
 * case, or one that the signer did not run either: else a plan could put itself beyond any replay.
 * If the replay is `unfinished`, that says why, and only the cases that it reached are judged.
 */
export function withReplay(verification, replayed, unfinished = "") {
  const { cases, suites } = verification.bundle;
  const same = replayed.filter(({ outcome }) => outcome === "pass" || outcome === "observed");
  const wrong = replayed.filter(
    ({ outcome, compileErrors }) => outcome === "fail" || compileErrors.length,
  );
  const faults = wrong.map(
    (r) => `${r.kernel} on ${adapterName(r.adapter)}: ${r.compileErrors[0] ?? r.reason}`,
  );

  const features = featuresOf(replayed);
  const skips = new Map(replayed.map(({ kernel, reason }) => [kernel, reason]));
  const builtIn = suites.find(({ suite }) => suite === null)?.cases ?? {};
  const ran = ranCases(verification.records);
  const idle = [];
  const due = (unfinished ? replayed : promised(cases)).map(({ kernel }) => kernel);
  for (const kernel of without(due, [...same, ...wrong])) {
    const able = cases.get(kernel).plan.features.every((name) => features.has(name));
    if (able || (ran.has(kernel) && !Object.hasOwn(builtIn, kernel))) {
      faults.push(`${kernel} was not run: ${skips.get(kernel) || "it has no record"}`);
    } else {
      idle.push(kernel);
    }
  }
  if (!same.length && !faults.length && !unfinished) faults.push("no case could be run");
  const notes = idle.length ? [`No adapter here has the features to replay ${some(idle)}.`] : [];
  return {
    ...verification,
    replayed,
    unfinished,
    causes: [
      ...verification.causes,
      ...faults.map((fault) => cause("replay", `in the replay, ${fault}`)),
    ],
    notes: [...verification.notes, ...notes, ...(unfinished ? [unfinished] : [])],
  };
}

export function withFailedReplay(verification, error) {
  const failure = cause("replay", `it cannot be replayed here: ${error.message}`);
  return { ...verification, causes: [...verification.causes, failure] };
}
