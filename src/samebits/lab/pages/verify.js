// verify.html: from the form to a verdict, and then to a replay.

import { InputError, Rejected } from "../evidence/causes.js";
import { readDocument } from "../evidence/documents.js";
import { refusePrivate, trustedFingerprints } from "../evidence/keys.js";
import { replay, withFailedReplay, withReplay } from "../evidence/replay.js";
import { promised } from "../evidence/verdict.js";
import { verify } from "../evidence/verification.js";
import { localRunners } from "./adapters.js";
import { $, fill, h, started, totals } from "./dom.js";
import { droppedSource, fileSource, folderSource, readInputs } from "./files.js";
import { rejection, report, verdictCard } from "./verify-report.js";

const LARGEST_KEY_FILE = 2 ** 16;

const runners = localRunners();
let source = null;
let current = new AbortController();
let edited = false;
// A replay ends only between two plans, so the next waits for it.
let gpuIsFree = Promise.resolve();

/** No verdict outlives the form that it answers. */
function forget() {
  current.abort();
  current = new AbortController();
  edited = true;
  fill($("result"));
  fill($("said"));
}

/** `step` comes first, and may fail as the check may. */
async function check(step = () => {}) {
  forget();
  edited = false;
  const { signal } = current;
  const show = (...nodes) => {
    if (signal.aborted) return;
    fill($("result"), nodes);
    $("said").textContent = $("verdict").firstChild.textContent;
    $("verdict").scrollIntoView({ block: "nearest" });
  };
  try {
    await step();
    const policy = await readPolicy();
    if (!source) return;
    show(verdictCard("busy", "Checking…"));
    const verification = await verify(await source.open(), policy);
    const wanted = $("replay").checked && (await runners).length;
    show(report(wanted ? await replayed(verification, show, signal) : verification));
  } catch (error) {
    if (error instanceof Rejected) return show(rejection(error));
    const words =
      error instanceof InputError ? error.message : `The check could not be made: ${error}`;
    show(verdictCard("bad", "Not verified.", h("p.pointer", words)));
  }
}

async function readPolicy() {
  const ed25519 = await crypto.subtle?.generateKey("Ed25519", false, ["sign"]).catch(() => null);
  if (!ed25519) {
    const cure =
      "open this page from a file or over HTTPS, in a current browser; or run `samebits verify`";
    throw new InputError(`the browser cannot check an Ed25519 signature here; ${cure}`);
  }
  return {
    keys: await trustedFingerprints($("key").value),
    suites: await Promise.all(Array.from($("pins").files, (file) => readDocument(file, "pins"))),
    require: $("require")
      .value.split("\n")
      .map((line) => line.trim())
      .filter(Boolean),
    allowExceptions: $("allow").checked,
  };
}

function replayed(verification, show, signal) {
  const total = promised(verification.bundle.cases).length;
  const [bar, words] = [
    h("progress", { max: total, value: 0, "aria-label": "Cases replayed" }),
    h("small"),
  ];
  const stop = h("button", "Stop the replay");
  stop.onclick = () => $("replay").click();
  show(report(verification, h("div.actions", stop, h("div.meter", bar, words))));

  const run = async () => {
    const records = [];
    signal.throwIfAborted();
    for await (const record of replay(
      verification.bundle,
      await runners,
      await readInputs($("inputs").files),
    )) {
      signal.throwIfAborted();
      bar.value = records.push(record);
      fill(words, `${records.length} of ${total} · ${totals(records)}`);
    }
    return withReplay(verification, records);
  };
  gpuIsFree = gpuIsFree.then(run).catch((error) => withFailedReplay(verification, error));
  return gpuIsFree;
}

function takeBundle(chosen) {
  source = chosen;
  fill($("chosen"), h("b", source.name));
  check();
}

function takeKey(file) {
  $("key").value = "";
  check(async () => {
    const text = await file.slice(0, LARGEST_KEY_FILE).text();
    refusePrivate(text, file.name);
    $("key").value = text.trim();
  });
}

/** The input is emptied, so that choosing the same file again, after it changed, is seen. */
function onChoice(id, take) {
  $(id).onchange = (event) => {
    event.stopPropagation();
    const files = [...$(id).files];
    $(id).value = "";
    if (files.length) take(files);
  };
}

onChoice("bundle", ([file]) => takeBundle(fileSource(file)));
onChoice("folder", (files) => takeBundle(folderSource(files)));
onChoice("key-file", ([file]) => takeKey(file));
$("form").oninput = (event) => (event.inputType === "insertFromPaste" ? check() : forget());
$("form").onchange = () => edited && check();
$("form").onsubmit = (event) => {
  event.preventDefault();
  check(() => {
    if (!source)
      throw new InputError("there is no bundle yet; drop one on this page, or choose one");
  });
};

// A file may be dropped anywhere but on an input that takes files itself.
const isOurs = ({ dataTransfer, target }) =>
  dataTransfer.types.includes("Files") && target.type !== "file";
document.ondragover = (event) => {
  if (isOurs(event)) event.preventDefault();
  document.body.classList.toggle(
    "dragging",
    isOurs(event) && !$("key-step").contains(event.target),
  );
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!isOurs(event)) return;
  event.preventDefault();
  if ($("key-step").contains(event.target)) takeKey(event.dataTransfer.files[0]);
  else takeBundle(droppedSource(event.dataTransfer));
};

runners.then(({ length }) => {
  if (!length) Object.assign($("replay"), { checked: false, disabled: true });
  $("no-webgpu").hidden = length > 0;
});
started();
