// One case on one adapter: whatever happens becomes a record.

import { concat, sha256Hex, sum, view } from "../../runners/browser/bytes.js";
import { CompileError, DeviceError, Unsupported } from "../../runners/browser/runner.js";
import { firstDifference } from "./difference.js";
import { judged } from "./outcomes.js";
import { outputSize } from "./plan.js";
import { adapterKey } from "./records.js";
import { SETUP } from "./setup.js";

/**
 * A case has a `kernel`, `pin`, `plan` and `wgslSha256`, and may have a `version`. `blob` gives the
 * plan's text and data by hash, and `expected` is the reference's output, if that is to hand.
 * A lost device or a timeout is a `fail`, never a `skip`.
 */
export async function runCase(runner, own, blob, expected) {
  const run = () => runPlan(runner, own.plan, blob);
  try {
    const start = performance.now();
    const { data, fields } = await run();
    fields.durationMs = Math.round(performance.now() - start);
    if (own.pin.contract === "control") fields.rerunSha256 = (await run()).fields.outputSha256;
    const difference = expected && firstDifference(own.plan, expected, data);
    if (difference) fields.firstDifference = difference;
    return makeRecord(runner, own, fields);
  } catch (error) {
    if (!(error instanceof DeviceError)) throw error;
    const text = fit(error.message) || "the driver gave no reason";
    if (error instanceof CompileError) {
      return makeRecord(runner, own, {
        outcome: "skip",
        reason: "it does not compile",
        compileErrors: [text],
      });
    }
    return makeRecord(runner, own, {
      outcome: error instanceof Unsupported ? "skip" : "fail",
      reason: text,
    });
  }
}

export function makeRecord(
  { adapter, substrate },
  { kernel, version = 1, pin, plan, wgslSha256 },
  fields,
) {
  const { workgroups, workgroupSize } = plan.dispatches.at(-1);
  const record = {
    kernel,
    kernelVersion: version,
    contract: pin.contract,
    planSha256: pin.planSha256,
    wgslSha256,
    dispatch: { workgroups, workgroupSize },
    adapter,
    substrate,
    host: "browser",
    timestampISO: new Date().toISOString().replace(/\.\d+/, ""),
    userAgent: fit(navigator.userAgent),
    outcome: "fail",
    reason: null,
    outputBytes: 0,
    outputSha256: null,
    outputs: [],
    status: { count: 0, flags: 0 },
    durationMs: 0,
    compileErrors: [],
  };
  const ownPin = mayHaveGiven(pin, adapter) && { pinnedBy: adapterKey(adapter) };
  return judged({ ...record, ...fields }, { ...pin, ...ownPin });
}

/**
 * A pin's adapter has another key in a page than it had in `samebits pin --adapter Chromium`, and a
 * page may be told only its vendor and architecture. So whatever could be it is taken to be it.
 */
function mayHaveGiven({ pinnedBy }, { vendor, architecture }) {
  const parts = pinnedBy?.split("|");
  return (
    parts?.at(-2) === SETUP.chromiumBackend &&
    navigator.userAgent.includes("Chrome/") &&
    [vendor, architecture].every((name, at) => !name || name === parts[at])
  );
}

/** The outputs' bytes, and the fields of a record that they give. */
async function runPlan(runner, plan, blob) {
  const read = [...plan.outputs, plan.count, plan.flags]
    .filter(Boolean)
    .map(({ buffer }) => buffer);
  const buffers = await runner.run(plan, blob, read, SETUP.replay.seconds);
  const word = ({ buffer, offset }) => view(buffers.get(buffer)).getUint32(offset, true);
  const parts = plan.outputs.map((o) =>
    buffers.get(o.buffer).subarray(o.offset, o.offset + outputSize(o)),
  );
  const hashes = await Promise.all(parts.map(sha256Hex));
  const data = concat(parts);
  const fields = {
    outputBytes: data.length,
    outputSha256: await sha256Hex(data),
    outputs: plan.outputs.map(({ name, type, shape }, index) => ({
      name,
      type,
      shape,
      sha256: hashes[index],
    })),
    status: {
      count: plan.count ? word(plan.count) : sum(parts.map(writtenWords)),
      flags: plan.flags ? word(plan.flags) : 0,
    },
  };
  return { data, fields };
}

function writtenWords({ buffer, byteOffset, length }) {
  return new Uint32Array(buffer, byteOffset, length / 4).reduce(
    (n, word) => n + (word !== SETUP.sentinel),
    0,
  );
}

/** A driver's text, cut to the schema's limit. */
function fit(text) {
  const characters = [...text.toWellFormed()];
  const most = SETUP.longestText;
  return (characters.length > most ? [...characters.slice(0, most - 1), "…"] : characters).join("");
}
