// verify.html's "More options". They last from one bundle to the next, so they are never out of sight.

import { readDocument } from "../evidence/documents.js";
import { $, fill, h } from "./dom.js";

const required = () =>
  $("require")
    .value.split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export const readOptions = async () => ({
  suites: await Promise.all(Array.from($("pins").files, (file) => readDocument(file, "pins"))),
  require: required(),
  allowExceptions: $("allow").checked,
});

/** Those that are set, as the command's flags. */
export const optionsInEffect = () => [
  ...required().map((text) => `--require ${text}`),
  ...["pins", "inputs"].flatMap((id) => Array.from($(id).files, ({ name }) => `--${id} ${name}`)),
  ...($("allow").checked ? ["--allow-exceptions"] : []),
];

export const flagList = (flags) => flags.map((flag, at) => [at > 0 && ", ", h("code", flag)]);

export function showOptions() {
  const flags = optionsInEffect();
  fill($("flags"), flagList(flags));
  $("in-effect").hidden = !flags.length;
}

export function resetOptions() {
  for (const id of ["require", "pins", "inputs"]) $(id).value = "";
  $("allow").checked = false;
}
