// The lab: runs the pipeline's own plans on the visitor's adapter.

import { fromBase64, inflate, sha256Hex, utf8 } from "../../runners/browser/bytes.js";
import { cause } from "../evidence/causes.js";
import { canonical, entries } from "../evidence/documents.js";
import { runCase } from "../evidence/execution.js";
import { classifyControls } from "../evidence/outcomes.js";
import { adapterName, compare, recordOrder } from "../evidence/records.js";
import { SETUP } from "../evidence/setup.js";
import { agreementCauses, dueCases, passes } from "../evidence/verdict.js";
import { counted } from "../evidence/words.js";
import { localRunners } from "./adapters.js";
import { $, causeList, fact, fill, h, shownOutcome, started, strip, tag, totals } from "./dom.js";
import { layOut } from "./lab-rows.js";

const pins = new Map(SETUP.suites.flatMap((suite) => entries(suite.cases)));
const listed = SETUP.cases.map((own) => ({ ...own, pin: pins.get(own.kernel) }));
const cases = SETUP.promises.flatMap(([contract]) =>
  listed.filter(({ pin }) => pin.contract === contract),
);
const showRow = layOut(cases);
let running = null;

/** The plan's text and data, and the reference's output if the page has it, by hash. */
async function unpackBlobs({ plan, reference }) {
  const hashes = [...plan.modules, ...plan.buffers].map(({ sha256 }) => sha256);
  const blobs = new Map();
  for (const hash of new Set([...hashes, reference])) {
    if (SETUP.blobs[hash]) blobs.set(hash, await inflate(fromBase64(SETUP.blobs[hash]), Infinity));
  }
  return blobs;
}

async function runAll(runner, signal) {
  const records = [];
  await runner.again();
  for (const own of cases) {
    if (signal.aborted) break;
    showRow(own, null, true);
    showProgress(records, own.kernel);
    const blobs = await unpackBlobs(own);
    records.push(await runCase(runner, own, (hash) => blobs.get(hash), blobs.get(own.reference)));
    showRow(own, records.at(-1));
  }
  return records;
}

async function start(runner) {
  running = new AbortController();
  clear();
  say("busy", "Running…", "A case that is new to this browser has to be compiled first.");
  fill($("run"), "Stop");
  $("choice").disabled = true;
  try {
    const records = await runAll(runner, running.signal);
    await showManifest(records);
    showProgress(records);
    showVerdict(runner, records);
  } catch (error) {
    say("bad", "The lab itself failed.", `${error}. This says nothing of the adapter.`);
  } finally {
    running = null;
    fill($("run"), "Run again");
    $("choice").disabled = false;
  }
}

function stop() {
  running.abort();
  fill($("run"), "Stopping…");
}

function clear() {
  for (const own of cases) showRow(own);
  showProgress([]);
  $("manifest").hidden = true;
}

function say(tone, headline, detail, causes = []) {
  $("verdict").className = `verdict ${tone}`;
  fill($("headline"), headline);
  fill($("detail"), detail);
  fill($("causes"), causeList(causes));
}

function showProgress(records, next = null) {
  fill($("strip"), strip(cases.map((_, index) => records[index])));
  const done = `${records.length} of ${counted(cases.length, "case")}`;
  fill(
    $("progress"),
    [done, totals(records), next && `running ${next}`].filter(Boolean).join(" · "),
  );
  $("progress").setAttribute("aria-valuenow", records.length);
  $("progress").setAttribute("aria-valuemax", cases.length);
}

/** By the rules that a bundle is held to. */
function showVerdict({ substrate }, records) {
  const byName = new Map(cases.map((own) => [own.kernel, own]));
  const wrong = records
    .filter((record) => shownOutcome(record) === "fail")
    .map((r) =>
      cause(
        r.outcome === "fail" ? "fail" : "compile-error",
        `${r.kernel}: ${r.compileErrors[0] ?? r.reason}`,
      ),
    );
  const lacking = [...agreementCauses(byName, records, dueCases(byName, records), [])];
  const passed = counted(passes(records).length, "case");
  const summary = `Of the ${counted(records.length, "case")} tried: ${totals(records) || "none"}.`;
  const left = cases.length - records.length;
  if (wrong.length && left) {
    const untried = `${summary} That leaves ${counted(left, "case")} untried.`;
    say("bad", "Stopped before the end, after a failure.", untried, wrong);
  } else if (wrong.length) {
    say("bad", "Not every case gave its pinned bytes here.", summary, wrong);
  } else if (left) {
    say("undecided", "Stopped before the end, so there is no verdict.", summary);
  } else if (lacking.length) {
    say("undecided", "Agreement is not shown on this adapter.", summary, lacking);
  } else if (substrate === "hardware") {
    say("good", `Same bytes: ${passed} matched the pins on this GPU.`, summary);
  } else {
    const caveat =
      "This adapter runs on a CPU, so the run tests a compiler and says nothing of any GPU.";
    say("partial", `Same bytes: ${passed} matched the pins on a software adapter.`, caveat);
  }
}

async function showManifest(records) {
  const text = canonical({
    schemaVersion: 1,
    records: records.toSorted((a, b) => compare(recordOrder(a), recordOrder(b))),
    controls: Object.fromEntries(classifyControls(records)),
    probes: [],
    oracles: [],
    withheld: [],
  });
  fill($("manifest-sha256"), await sha256Hex(utf8(text)));
  URL.revokeObjectURL($("download").href);
  $("download").href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  $("manifest-text").value = text;
  fill($("copied"));
  $("manifest").hidden = false;
}

async function copyManifest() {
  try {
    await navigator.clipboard.writeText($("manifest-text").value);
    fill($("copied"), "Copied.");
  } catch {
    $("manifest-text").hidden = false;
    $("manifest-text").select();
    fill($("copied"), "The browser refused. It is selected below, for you to copy.");
  }
}

function showAdapter({ adapter, substrate }) {
  const { vendor, architecture, description, features, limits } = adapter;
  const binding = `${Math.floor(limits.maxStorageBufferBindingSize / 2 ** 20)} MiB a binding`;
  const memory = `${Math.floor(limits.maxComputeWorkgroupStorageSize / 2 ** 10)} KiB`;
  fill(
    $("adapter"),
    fact(
      "Adapter",
      [adapter.device, " ", tag(substrate)],
      [vendor, architecture].filter(Boolean).join(" · "),
    ),
    fact("Through", description || "WebGPU", `features: ${features.join(", ") || "none"}`),
    fact(
      "Limits",
      binding,
      `${limits.maxComputeInvocationsPerWorkgroup} invocations and ${memory} a workgroup`,
    ),
  ).hidden = false;
}

async function main() {
  clear();
  const runners = await localRunners();
  if (!runners.length) {
    const why = navigator.gpu ? "has WebGPU, but offers no adapter" : "offers this page no WebGPU";
    say(
      "undecided",
      `This browser ${why}.`,
      "The lab needs an adapter to run on. Try these, then reload the page.",
    );
    $("controls").hidden = true;
    $("no-webgpu").hidden = false;
    return;
  }
  const chosen = () => runners[$("choice").selectedIndex];
  const question = [$("headline").textContent, $("detail").textContent];
  const ready = () => {
    clear();
    say("", ...question);
    showAdapter(chosen());
    fill($("run"), `Run ${counted(cases.length, "case")}`).disabled = false;
  };
  fill(
    $("choice"),
    runners.map(({ adapter }) => h("option", adapterName(adapter))),
  ).hidden = runners.length < 2;
  $("choice").onchange = ready;
  // The button changes its meaning when pressed, so a double click or a held key is one press.
  $("run").onclick = ({ detail }) => detail > 1 || (running ? stop() : start(chosen()));
  $("run").onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
  $("copy").onclick = copyManifest;
  ready();
}

main().then(started);
