// What an authentic bundle must show. docs/verifying.md lists the same rules in order.

import { cause } from "./causes.js";
import { entries, equal } from "./documents.js";
import { adapterMatches, featuresOf, kernelsOf, siteName, sitesOf, witnessed } from "./records.js";
import { some } from "./words.js";

/** Holds the bundle's pins to the verifier's own: our editions, and the visitor's pins files. */
export function* pinCauses(suites, editions, trusted) {
  for (const suite of suites) {
    if (suite.suite === null) {
      const nearest = shortest(editions.map((edition) => changed(suite, edition)));
      if (nearest?.length === 0) continue;
      const where = nearest ? ` (they differ in ${some(nearest)})` : "";
      const fault = `its built-in pins or plans are of no edition that this verifier knows${where}`;
      yield cause("unknown-pins", `${fault}; a newer samebits may know them`);
    } else {
      const strays = Object.keys(suite.cases)
        .sort()
        .filter((name) => !name.startsWith(`${suite.suite}:`));
      if (strays.length)
        yield cause("unknown-pins", `the suite ${suite.suite} lays claim to ${some(strays)}`);
    }
  }
  for (const suite of trusted) {
    const held = suites.find((other) => other.suite === suite.suite);
    const names = held ? changed(held, suite) : [];
    if (!held) yield cause("unknown-pins", `it lacks the suite ${suite.suite}, which --pins names`);
    if (names.length)
      yield cause("unknown-pins", `its pins or plans differ from --pins in ${some(names)}`);
  }
}

/** Every case is recorded for every adapter, and nothing went wrong in any record. */
export function* recordCauses(cases, records, oracles, allowExceptions) {
  for (const record of records) {
    const { outcome, reason, compileErrors } = record;
    const where = `${record.kernel} on ${siteName(record)}`;
    if (outcome === "fail") yield cause("fail", `${where} failed: ${reason}`);
    if (compileErrors.length)
      yield cause("compile-error", `${where} has a compile error: ${compileErrors[0]}`);
    if (outcome === "exception" && !allowExceptions) {
      yield cause(
        "exception",
        `${where} is a declared exception (${reason}); --allow-exceptions accepts it`,
      );
    }
  }
  for (const { kernel, host, outcome, engaged } of oracles) {
    const why = engaged ? "it differs from its oracle" : "its provider did not run it";
    if (outcome === "fail") yield cause("fail", `${kernel} on ${host} failed: ${why}`);
  }
  for (const site of sitesOf(records)) {
    const missing = without(cases.keys(), site.records);
    if (missing.length)
      yield cause("missing-record", `${siteName(site)} has no record of ${some(missing)}`);
  }
}

export const promised = (cases) =>
  [...cases.values()].filter(({ pin }) => pin.contract !== "control");

export const passes = (records) =>
  records.filter((record) => record.outcome === "pass" && witnessed(record));

/** The cases that gave an output on an adapter that the signer ran. */
export const ranCases = (records) =>
  kernelsOf(records.filter((r) => witnessed(r) && r.outputSha256));

/** The cases that must pass: all but controls, and those needing a feature that none has. */
export function dueCases(cases, records) {
  const features = featuresOf(sitesOf(records).filter(witnessed));
  const ran = ranCases(records);
  const due = promised(cases).filter(
    ({ kernel, plan }) => ran.has(kernel) || plan.features.every((f) => features.has(f)),
  );
  return due.map(({ kernel }) => kernel);
}

/** Each due case passed on an adapter that the signer ran, and on each one that is required. */
export function* agreementCauses(cases, records, due, require) {
  const missing = without(due, passes(records));
  if (!promised(cases).length) {
    yield cause("only-controls", "it has no case but controls, which promise nothing");
  } else if (!passes(records).length) {
    yield cause("not-passed", "no case passed on a hardware or software adapter");
  } else if (missing.length) {
    yield cause("not-passed", `no hardware or software adapter passed ${some(missing)}`);
  }
  for (const text of require) {
    const named = sitesOf(records).filter(
      (site) => witnessed(site) && adapterMatches(site.adapter, text),
    );
    const lacks = named.map((site) => without(due, passes(site.records)));
    const least = shortest(lacks);
    if (!least) {
      yield cause("require", `--require ${text}: no hardware or software adapter is so named`);
    } else if (least.length) {
      yield cause(
        "require",
        `--require ${text}: ${siteName(named[lacks.indexOf(least)])} did not pass ${some(least)}`,
      );
    }
  }
}

/** The cases that none of the records is of. */
export function without(kernels, records) {
  const recorded = kernelsOf(records);
  return [...kernels].filter((kernel) => !recorded.has(kernel));
}

const shortest = (lists) => lists.toSorted((a, b) => a.length - b.length)[0];

function changed(...suites) {
  const [one, other] = suites.map((suite) => new Map(entries(suite.cases)));
  const names = [...new Set([...one.keys(), ...other.keys()])].sort();
  return names.filter((name) => !equal(one.get(name), other.get(name)));
}
