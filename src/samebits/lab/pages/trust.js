// The box for the signer's key: the one thing that a visitor trusts.

import { savedText } from "../evidence/documents.js";
import { refusePrivate, trustedFingerprints } from "../evidence/keys.js";
import { $ } from "./dom.js";

const LARGEST_KEY_FILE = 2 ** 16;

let loaded = null;

const keyText = (file) => savedText(file.slice(0, LARGEST_KEY_FILE));

export const looksLikeKey = async (file) =>
  /^\s*(?:-----BEGIN |SHA256:|(?:ssh|ecdsa|sk)-\S+[ \t])/.test(await keyText(file));

export async function loadKey(file) {
  $("key").value = "";
  const text = await keyText(file);
  refusePrivate(text, file.name);
  $("key").value = text.trim();
  loaded = { name: file.name, text: $("key").value };
}

export const trustedKeys = () => trustedFingerprints($("key").value);

/** What the visitor knows the signer's key by. It is never what the bundle says of itself. */
export async function keyOrigin(signer) {
  const text = $("key").value;
  const from = text === loaded?.text ? `from ${loaded.name}` : "as you typed or pasted it";
  for (const [, key, comment] of text.matchAll(/^[ \t]*(ssh-ed25519[ \t]+\S+)[ \t]+(\S.*)/gm)) {
    if ((await trustedFingerprints(key)).has(signer))
      return `the key of ${comment.trim()}, ${from}`;
  }
  return `the key ${from}`;
}
