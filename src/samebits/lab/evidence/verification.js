// Verifies a bundle: its signature, then its form, then what it shows.

import { authenticate } from "./authenticity.js";
import { rederive } from "./consistency.js";
import { readContents } from "./contents.js";
import { weightsOf } from "./models.js";
import { classifyControls } from "./outcomes.js";
import { adapterKey, adapterName, kernelsOf, siteId, siteName, sitesOf } from "./records.js";
import { SETUP } from "./setup.js";
import { agreementCauses, dueCases, passes, pinCauses, promised, recordCauses } from "./verdict.js";
import { counted, some } from "./words.js";

/**
 * Throws `Rejected` unless the bundle is whole and trusted. Then it passes if there is no cause.
 * The policy has `keys` (a set of fingerprints), `suites`, `require` and `allowExceptions`.
 */
export async function verify(archive, policy) {
  const { signer, time, stamped, subjects, members } = await authenticate(archive, policy.keys);
  const bundle = await readContents(members);
  const { records, oracles, contradictions } = await rederive(bundle);
  const due = dueCases(bundle.cases, records);
  return {
    bundle,
    records,
    oracles,
    signer,
    time,
    timeSource: stamped ? "unchecked token" : "signer",
    manifestSha256: subjects.get("manifest.json"),
    causes: [
      ...pinCauses(bundle.suites, SETUP.editions, policy.suites),
      ...contradictions,
      ...recordCauses(bundle.cases, records, oracles, policy.allowExceptions),
      ...agreementCauses(bundle.cases, records, due, policy.require),
    ],
    notes: [...notes(bundle, records, policy, new Set(due))],
    replayed: [],
  };
}

function* notes({ manifest, suites, cases, models }, records, policy, due) {
  const names = suites.map(({ suite }) => suite);
  if (!names.includes(null)) yield "It holds none of the built-in cases.";
  for (const name of names) {
    if (name !== null && policy.suites.every(({ suite }) => suite !== name)) {
      yield `The pins of the suite ${name} are the signer's own; --pins checks them.`;
    }
  }
  if (manifest.oracles.length)
    yield "The digests of its oracle cases are the signer's own, and cannot be replayed.";
  const idle = promised(cases)
    .map(({ kernel }) => kernel)
    .filter((kernel) => !due.has(kernel));
  if (idle.length) yield `No adapter has the features to run ${some(idle)}.`;
  const imported = sitesOf(records).filter(({ substrate }) => substrate === "imported");
  if (imported.length)
    yield `The signer imported, and did not see run: ${some(imported.map(siteName))}.`;
  const excepted = records.filter(({ outcome }) => outcome === "exception").length;
  if (excepted && policy.allowExceptions) {
    yield `It has ${counted(excepted, "declared exception")}: wrong bytes, of a known cause.`;
  }
  const weights = new Set(weightsOf(models).map(({ sha256 }) => sha256));
  const inputs = manifest.withheld.filter((sha256) => !weights.has(sha256)).length;
  if (inputs) yield `It leaves out ${counted(inputs, "input")}; a replay needs --inputs.`;
  if (inputs < manifest.withheld.length)
    yield "It leaves out the weights; a replay takes them from the model's own files.";
}

/** A GPU that was listed and ran nothing does not count. */
export const hasHardware = ({ records }) =>
  records.some((r) => r.substrate === "hardware" && r.outputSha256 && r.contract !== "control");

/** Such as "1 hardware and 2 software adapters": those that passed at least one case. */
export function passingAdapters({ records }) {
  const sites = sitesOf(passes(records));
  const kinds = Map.groupBy(sites, ({ substrate }) => substrate);
  const counts = [...kinds.keys()].sort().map((kind) => `${kinds.get(kind).length} ${kind}`);
  return `${counts.join(" and ") || "no"} adapter${sites.length > 1 ? "s" : ""}`;
}

/** The verdict in a sentence. Where no hardware adapter ran, it says that first. */
export function headline(verification) {
  const { causes, records } = verification;
  const start = hasHardware(verification) ? "" : "No hardware adapter ran. ";
  if (causes.length && causes.every(({ code }) => code === "replay")) {
    return `${start}Not confirmed: the bundle shows agreement, but the replay does not.`;
  }
  if (causes.length)
    return `${start}Not verified: the bundle is authentic, but does not show agreement.`;
  const passed = passes(records);
  const cases = kernelsOf(passed).size;
  const end =
    passed.length === cases * sitesOf(passed).length ? "" : ", though not every case on each";
  const excepted = records.filter(({ outcome }) => outcome === "exception").length;
  const accepted = excepted ? `, with ${counted(excepted, "accepted exception")}` : "";
  const models = some([...verification.bundle.models.keys()]);
  const plans = models && ` ${models} ran as the signer's plans, and no model was checked.`;
  return `${start}Verified: ${counted(cases, "case")} passed on ${passingAdapters(verification)}${accepted}${end}.${plans}`;
}

/** What `samebits verify --json` prints. */
export function summary(verification) {
  const { causes, notes, signer, time, timeSource, manifestSha256, records, oracles, replayed } =
    verification;
  const models = Array.from(verification.bundle.models.keys(), (kernel) => [kernel, null]);
  return {
    exitCode: causes.length ? 3 : 0,
    causes,
    headline: headline(verification),
    notes,
    signer,
    time,
    timeSource,
    manifestSha256,
    hasHardware: hasHardware(verification),
    adapters: adapters(records),
    controls: Object.fromEntries(classifyControls(records)),
    oracles,
    replay: replayed.length ? adapters(replayed) : null,
    ...(models.length && { models: Object.fromEntries(models) }),
  };
}

function adapters(records) {
  return Array.from(Map.groupBy(records, siteId).values(), (own) => ({
    name: adapterName(own[0].adapter),
    key: adapterKey(own[0].adapter),
    host: own[0].host,
    substrate: own[0].substrate,
    outcomes: Object.fromEntries(own.map(({ kernel, outcome }) => [kernel, outcome])),
  }));
}
