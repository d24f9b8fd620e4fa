// Who signed a bundle, and whether its members are exactly those that they signed.

import {
  concat,
  fromBase64,
  sha256,
  toBase64,
  toBinary,
  utf8,
} from "../../runners/browser/bytes.js";
import { changed } from "./archive.js";
import { InputError, Rejected } from "./causes.js";
import { checkSigned, parseCanonical } from "./documents.js";
import { fingerprint, hasSmallOrder, parsePublicKey, signed, SMALL_ORDER } from "./keys.js";
import { SETUP } from "./setup.js";

const ENVELOPE = "envelope.json";
const PUBLIC_KEY = "key.pub";
const TIMESTAMP = "timestamp.tsr";
const NAMED = ["manifest.json", "pins.json", "exceptions.json", PUBLIC_KEY];
// These are read before the signature is checked, so they have limits of their own.
const LARGEST = { [ENVELOPE]: 2 ** 22, [PUBLIC_KEY]: 2 ** 10, [TIMESTAMP]: 2 ** 16 };

/** Checks the signature first, so that nothing else of an untrusted bundle is even inflated. */
export async function authenticate(archive, trusted) {
  const parsed = parseCanonical(await readEarly(archive, ENVELOPE), ENVELOPE);
  const envelope = envelopeOf(parsed, ENVELOPE);
  await checkSignature(envelope, await publicKey(archive, envelope, trusted), trusted);
  const { subjects, predicateType, predicate } = readStatement(envelope.payload);
  if (![SETUP.predicateType, SETUP.laterType].includes(predicateType)) {
    throw new Rejected(
      "malformed",
      `the statement is of the kind ${predicateType}, not ${SETUP.predicateType}`,
    );
  }
  checkSigned(predicate, "predicate", "the statement's predicate");

  for (const name of [...subjects.keys()].sort()) {
    if (!archive.members.has(name)) throw missing(name);
  }
  for (const name of [...archive.members.keys()].sort()) {
    if (!subjects.has(name) && name !== ENVELOPE && name !== TIMESTAMP) {
      throw new Rejected("added-member", `the member ${name} was added after it was signed`);
    }
  }
  const named = [...NAMED, ...(predicateType === SETUP.laterType ? SETUP.laterMembers : [])];
  for (const [name, hash] of subjects) {
    if (![...named, `plans/${hash}.json`, `wgsl/${hash}.wgsl`, `blobs/${hash}`].includes(name)) {
      throw new Rejected("malformed", `the member ${name} has a name that the format rules out`);
    }
  }
  const members = new Map();
  for (const [name, hash] of subjects) members.set(name, await archive.read(name, hash));
  const stamped = archive.members.has(TIMESTAMP);
  if (stamped) await checkToken(await readEarly(archive, TIMESTAMP), envelope.signature);
  return { signer: envelope.keyId, time: predicate.time, stamped, subjects, members };
}

const missing = (name, hint = "") =>
  new Rejected("missing-member", `the member ${name} is missing${hint}`);

function readEarly(archive, name) {
  if (!archive.members.has(name)) {
    const nested = [...archive.members.keys()].some((other) => other.endsWith(`/${name}`));
    throw missing(name, nested ? "; there is one in a folder, but a bundle has it at the top" : "");
  }
  if (archive.members.get(name).size > LARGEST[name]) {
    throw new Rejected("over-limit", `${name} is past its size limit of ${LARGEST[name]} bytes`);
  }
  return archive.read(name);
}

/** Nothing in the result is to be believed until `checkSignature` has returned. */
export function envelopeOf(envelope, name) {
  checkSigned(envelope, "envelope", name);
  const [{ keyid, sig }] = envelope.signatures;
  return {
    type: envelope.payloadType,
    payload: decode(envelope.payload, name),
    keyId: keyid,
    signature: decode(sig, name),
  };
}

/**
 * DSSE allows either alphabet of RFC 4648, and URL-safe encoders often drop the padding.
 * Base64 has spare bits, so only what an encoder would write is taken: an edit is then refused.
 */
function decode(text, name) {
  const standard = /[+/]/.test(text) ? text : text.replaceAll("-", "+").replaceAll("_", "/");
  try {
    const bytes = fromBase64(standard);
    const spelling = toBase64(bytes);
    if ([spelling, spelling.replaceAll("=", "")].includes(standard)) return bytes;
  } catch {
    // It is refused below.
  }
  throw new Rejected("malformed", `${name} holds text that is not standard or URL-safe base64`);
}

async function publicKey(archive, envelope, trusted) {
  const text = toBinary(await readEarly(archive, PUBLIC_KEY));
  try {
    const key = parsePublicKey(text, PUBLIC_KEY);
    if (!trusted.has(envelope.keyId) || trusted.has(await fingerprint(key))) return key;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  throw changed(PUBLIC_KEY);
}

export async function checkSignature({ type, payload, keyId, signature }, key, trusted) {
  const signer = await fingerprint(key);
  if (hasSmallOrder(key)) throw new Rejected("bad-signature", `its key ${signer} ${SMALL_ORDER}`);
  if (!trusted.size) {
    const cure = "if the signer confirms that fingerprint, give it as the key";
    throw new Rejected("no-key", `no key is trusted. It claims the key ${signer}; ${cure}`);
  }
  if (!trusted.has(signer)) {
    const wanted = trusted.size < 4 ? [...trusted].sort().join(" or ") : "any key given";
    throw new Rejected("other-key", `it is signed with another key: ${signer}, not ${wanted}`);
  }
  const message = concat([utf8(`DSSEv1 ${type.length} ${type} ${payload.length} `), payload]);
  if (!(await signed(key, signature, message))) {
    throw new Rejected("bad-signature", `its signature is not that of ${signer}`);
  }
  if (keyId !== signer)
    throw new Rejected("bad-signature", `its signature's keyid is not ${signer}`);
}

export function readStatement(payload) {
  const statement = parseCanonical(payload, "the statement");
  checkSigned(statement, "statement", "the statement");
  const { subject, predicateType, predicate } = statement;
  const subjects = new Map(subject.map(({ name, digest }) => [name, digest.sha256]));
  if (subjects.size < subject.length)
    throw new Rejected("malformed", "the statement names a subject twice");
  return { subjects, predicateType, predicate };
}

/** Only that the token holds the signature's hash, as an OCTET STRING. No authority is checked. */
async function checkToken(token, signature) {
  if (!toBinary(token).includes(`\x04\x20${toBinary(await sha256(signature))}`)) {
    throw new Rejected("bad-timestamp", `the member ${TIMESTAMP} is not over this signature`);
  }
}
