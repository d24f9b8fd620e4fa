// Ed25519 public keys in OpenSSH or PEM form, as their 32 bytes, and the fingerprints that name them.

import {
  concat,
  fromBase64,
  sha256,
  toBase64,
  toBinary,
  utf8,
} from "../../runners/browser/bytes.js";
import { InputError } from "./causes.js";

// What comes before the key in RFC 8709's wire form, and in RFC 8410's SubjectPublicKeyInfo.
const SSH_PREFIX = "\0\0\0\x0bssh-ed25519\0\0\0\x20";
const DER_PREFIX = "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\0";
const PEM = /-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----/;
const SSH = /^(?:ssh|ecdsa|sk)-\S+[ \t]+(\S+)/;
const PRIME = 2n ** 255n - 19n;

export const SMALL_ORDER = "is of small order, so anyone can sign with it";

/** Whether the key is one of the eight points that need no secret. keys.py derives the test. */
export function hasSmallOrder(key) {
  const y = key.reduceRight((high, byte) => high * 256n + BigInt(byte), 0n) % 2n ** 255n;
  const square = y * y;
  const eighth = 121666n * (2n * square - 1n) - 121665n * square * square;
  return (y * (square - 1n) * eighth) % PRIME === 0n;
}

/** What `ssh-keygen -l` prints for the key. */
export async function fingerprint(key) {
  return `SHA256:${toBase64(await sha256(concat([utf8(SSH_PREFIX), key]))).replace(/=$/, "")}`;
}

export function parsePublicKey(text, name) {
  refusePrivate(text, name);
  const [form, prefix] = text.includes("-----BEGIN") ? [PEM, DER_PREFIX] : [SSH, SSH_PREFIX];
  let bytes;
  try {
    bytes = fromBase64(form.exec(text)[1]);
  } catch {
    throw new InputError(`${name}: not a public key in OpenSSH or PEM form`);
  }
  if (bytes.length !== prefix.length + 32 || !toBinary(bytes).startsWith(prefix)) {
    throw new InputError(`${name}: not an ed25519 key, which is the only kind that signs evidence`);
  }
  return bytes.subarray(prefix.length);
}

export function refusePrivate(text, name) {
  if (text.includes("PRIVATE KEY-----")) {
    throw new InputError(`${name}: this is a private key; give the public one, or its fingerprint`);
  }
}

/** The fingerprints of all that `text` holds: a key or a fingerprint on each line, or PEM blocks. */
export async function trustedFingerprints(text) {
  refusePrivate(text, "the key");
  const trusted = new Set();
  for (const [item] of text.matchAll(/-----BEGIN[^]*?-----END[^\n]*|\S[^\n]*/g)) {
    const line = item.trim();
    if (!line.startsWith("SHA256:")) trusted.add(await fingerprint(keyToTrust(line)));
    else if (/^SHA256:[A-Za-z0-9+/]{43}=?$/.test(line)) trusted.add(line.replace(/=$/, ""));
    else throw new InputError(`${line}: a fingerprint is SHA256: and then 43 characters of base64`);
  }
  return trusted;
}

function keyToTrust(text) {
  const key = parsePublicKey(text, "the key");
  if (hasSmallOrder(key)) throw new InputError(`this key ${SMALL_ORDER}`);
  return key;
}

export async function signed(key, signature, message) {
  const handle = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", handle, signature, message);
}
