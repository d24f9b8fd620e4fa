// verify.html: from the form to a verdict, and then to a replay.

import { InputError, Rejected } from "../evidence/causes.js";
import { openClaim } from "../evidence/receipt.js";
import { SETUP } from "../evidence/setup.js";
import { verify } from "../evidence/verification.js";
import { localRunners } from "./adapters.js";
import { $, fill, h, started, withHashes } from "./dom.js";
import { droppedSource, fileSource, folderSource, holdsNoBundle, isClaim, isZip } from "./files.js";
import { optionsInEffect, readOptions, resetOptions, showOptions } from "./options.js";
import { keyOrigin, loadKey, looksLikeKey, trustedKeys } from "./trust.js";
import { claimReport } from "./verify-claim.js";
import { Replays } from "./verify-replay.js";
import { rejection, report, verdictCard } from "./verify-report.js";

const runners = localRunners();
let source = null;
let replays = null;
let current = new AbortController();
let edited = false;
// Files are taken in the order in which they came, though reading each takes time.
let taken = Promise.resolve();
// Whether to scroll to the verdict. That must never move what the visitor is pressing.
let follow = false;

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
    if (follow) $("verdict").scrollIntoView({ block: "nearest" });
  };
  let [archive, noun] = [null, "bundle"];
  try {
    await (taken = taken.then(step, step));
    showOptions();
    await requireEd25519();
    const policy = { keys: await trustedKeys(), ...(await readOptions()) };
    if (!source) return;
    show(verdictCard("busy", "Checking…"));
    const [own, chosen] = [replays, source];
    refuseLog(chosen, [chosen.name]);
    if (await isClaim(chosen)) {
      noun = "receipt";
      if (optionsInEffect().length)
        throw new InputError("the options are for a bundle; reset them to check a receipt");
      const claim = await openClaim(chosen.file, policy.keys);
      return show(claimReport(claim, await keyOrigin(claim.signer)));
    }
    archive = await chosen.open();
    refuseLog(chosen, [...archive.members.keys()]);
    const verification = await verify(archive, policy);
    const form = { key: await keyOrigin(verification.signer), flags: optionsInEffect() };
    const showMeter = (meter) => show(report(verification, form, meter));
    const verdict =
      $("replay").checked && (await runners).length
        ? await own.run(verification, await runners, signal, showMeter)
        : own.without(verification);
    show(report(verdict, form));
  } catch (error) {
    if (error instanceof Rejected)
      return show(rejection(error, noun, archive && holdsNoBundle(archive)));
    const words =
      error instanceof InputError ? error.message : `The check could not be made: ${error}`;
    show(verdictCard("bad", "Not verified.", h("p.pointer", withHashes(words))));
  }
}

/** It is no forgery, and must not be called one. */
function refuseLog({ name }, members) {
  if (members.some((member) => SETUP.ofLogs.includes(member)))
    throw new InputError(`${name} is of a training log, which \`samebits verify\` checks`);
}

/** A check that the visitor asked for, and so is waiting to see. */
function checkAndShow(step) {
  follow = true;
  check(step);
}

async function requireEd25519() {
  if (await crypto.subtle?.generateKey("Ed25519", false, ["sign"]).catch(() => null)) return;
  const cure =
    "open this page from a file or over HTTPS, in a current browser; or run `samebits verify`";
  throw new InputError(`the browser cannot check an Ed25519 signature here; ${cure}`);
}

/** A key is never trusted for coming where a bundle should: a stranger may call one evidence.zip. */
async function takeBundle(chosen) {
  if (chosen.file && (await looksLikeKey(chosen.file))) {
    const cure = "if it is the signer's, put it in the box for the signer's key";
    throw new InputError(`${chosen.name} is a key, and no bundle; ${cure}`);
  }
  [source, replays] = [chosen, new Replays()];
  fill($("chosen"), h("b", source.name));
}

/** The key's box takes any one file but a zip, and a card that asks for a key takes a key. */
async function takeDropped(dropped, inBox, onCard) {
  if (!dropped)
    throw new InputError("drop one zip or one folder, or one receipt; a key goes in the box for the signer's key");
  const { file } = dropped;
  const isKey = file && (inBox ? !(await isZip(file)) : onCard && (await looksLikeKey(file)));
  await (isKey ? loadKey(file) : takeBundle(dropped));
}

/** The input is emptied, so that choosing the same file again, after it changed, is seen. */
function onChoice(id, take) {
  $(id).onchange = (event) => {
    event.stopPropagation();
    const files = [...$(id).files];
    $(id).value = "";
    if (files.length) checkAndShow(() => take(files));
  };
}

onChoice("bundle", ([file]) => takeBundle(fileSource(file)));
onChoice("folder", (files) => takeBundle(folderSource(files)));
onChoice("key-file", ([file]) => loadKey(file));
for (const act of ["pointerdown", "keydown", "wheel"])
  addEventListener(act, () => (follow = false));
$("form").oninput = ({ inputType, target }) => {
  follow = inputType === "insertFromPaste" && target === $("key");
  showOptions();
  if (inputType === "insertFromPaste") check();
  else forget();
};
$("form").onchange = () => edited && check();
$("reset-options").onclick = () => check(resetOptions);
$("form").onsubmit = (event) => {
  event.preventDefault();
  checkAndShow(() => {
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
  const dropped = droppedSource(event.dataTransfer);
  const places = ["#key-step", ".wants-key"].map((place) => event.target.closest(place));
  checkAndShow(() => takeDropped(dropped, ...places));
};

runners.then(({ length }) => {
  if (!length) Object.assign($("replay"), { checked: false, disabled: true });
  $("no-webgpu").hidden = length > 0;
});
started();
