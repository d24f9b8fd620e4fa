// Turns a bundle's signed members into data, and refuses any that are not well formed.

import { concat, fromUtf8, sha256Hex, sum } from "../../runners/browser/bytes.js";
import { Rejected } from "./causes.js";
import { checkSigned, entries, parseCanonical } from "./documents.js";
import { readModels } from "./models.js";
import { mismatch } from "./outcomes.js";
import { checkPlan } from "./plan.js";
import { compare, recordOrder } from "./records.js";
import { SETUP } from "./setup.js";
import { mebibytes } from "./words.js";

const MODELS = "models.json";

/**
 * The bundle: its `manifest` as claimed, its `suites` and `exceptions`, its `members`, its `models`,
 * and `cases`, which gives the `pin`, the `plan` and the `wgslSha256` of each by its name.
 */
export async function readContents(members) {
  const manifest = read(members, "manifest.json", "manifest", "schemaVersion");
  checkOrder("records", manifest.records.map(recordOrder));
  checkOrder(
    "oracles",
    manifest.oracles.map(({ kernel, host }) => [kernel, host]),
  );
  checkOrder(
    "probes",
    manifest.probes.map(({ adapter, host }) => [adapter, host]),
  );
  checkOrder(
    "withheld inputs",
    manifest.withheld.map((hash) => [hash]),
  );

  const declared = read(members, "exceptions.json", "exceptions", "schemaVersion").exceptions;
  const exceptions = new Map(
    declared.map((e) => [mismatch(e.adapter, e.kernel, e.observedSha256, e.expectedSha256), e]),
  );

  const { suites } = read(members, "pins.json", "bundle-pins", "pinsVersion");
  for (const suite of suites) checkSigned(suite, "pins", "pins.json", "pinsVersion");
  const pins = suites.flatMap((suite) => entries(suite.cases));
  if (
    new Set(suites.map(({ suite }) => suite)).size < suites.length ||
    new Map(pins).size < pins.length
  ) {
    throw new Rejected("malformed", "pins.json has a suite or a case twice");
  }
  const plans = await readPlans(
    members,
    pins.map(([, pin]) => pin.planSha256),
    new Set(manifest.withheld),
  );
  const cases = new Map(
    pins.map(([kernel, pin]) => [kernel, { kernel, pin, ...plans.get(pin.planSha256) }]),
  );
  const said = members.has(MODELS) ? read(members, MODELS, "models", "modelsVersion") : null;
  return { manifest, suites, exceptions, members, cases, models: await readModels(said, cases) };
}

function member(members, name) {
  if (members.has(name)) return members.get(name);
  throw new Rejected("missing-member", `the member ${name} is missing, and was never signed`);
}

function read(members, name, schema, version) {
  const parsed = parseCanonical(member(members, name), name);
  checkSigned(parsed, schema, name, version);
  return parsed;
}

function checkOrder(what, keys) {
  for (let index = 1; index < keys.length; index++) {
    const order = compare(keys[index - 1], keys[index]);
    if (order < 0) continue;
    const fault = order ? "is out of order" : "is duplicated";
    throw new Rejected(
      "not-canonical",
      `manifest.json is not canonical: number ${index} of its ${what} ${fault}`,
    );
  }
}

async function readPlans(members, hashes, withheld) {
  const plans = new Map();
  let budget = SETUP.largestBundle;
  for (const hash of [...new Set(hashes)].sort()) {
    const name = `plans/${hash}.json`;
    const plan = read(members, name, "plan", "planVersion");
    const sources = plan.modules.map(({ sha256 }) => member(members, `wgsl/${sha256}.wgsl`));
    if ((budget -= sum(sources.map((source) => source.length))) < 0) {
      const limit = mebibytes(SETUP.largestBundle);
      throw new Rejected("over-limit", `the plans' WGSL, joined, is past the limit of ${limit}`);
    }
    for (const { name: buffer, size, sha256 } of plan.buffers) {
      if (sha256 && !withheld.has(sha256) && member(members, `blobs/${sha256}`).length !== size) {
        throw new Rejected("malformed", `${name}: the buffer ${buffer} is not of its size`);
      }
    }
    try {
      sources.forEach(fromUtf8);
      checkPlan(plan);
    } catch (error) {
      throw new Rejected("malformed", `${name}: ${error.message}`);
    }
    plans.set(hash, { plan, wgslSha256: await sha256Hex(concat(sources)) });
  }
  return plans;
}
