// A claim that is signed as one file, such as a receipt: who signed it, and that it is well formed.

import { checkSignature, envelopeOf, readStatement } from "./authenticity.js";
import { InputError, Rejected } from "./causes.js";
import { checkSigned, parseCanonical, savedText } from "./documents.js";
import { parsePublicKey } from "./keys.js";
import { SETUP } from "./setup.js";
import { checkTensors } from "./tensors.js";

const NAME = "the receipt";

/** Its `signer`, `subjects` and `predicate`, and the `outline` by which to show it. */
export async function openClaim(file, trusted) {
  const envelope = envelopeOf(await readJson(file), NAME);
  await checkSignature(envelope, claimedKey(envelope), trusted);
  const { subjects, predicateType, predicate } = readStatement(envelope.payload);
  if (!Object.hasOwn(SETUP.claims, predicateType)) throw unknown(predicateType);
  const { schema, version, outline } = SETUP.claims[predicateType];
  checkSigned(predicate, schema, NAME, version);
  for (const { key, show } of outline.parts) {
    if (show === "tensors") await checkTensors(predicate[key] ?? []);
  }
  return { signer: envelope.keyId, predicateType, subjects, predicate, outline };
}

/** The signature covers the payload alone, so the JSON around it may have been reformatted. */
async function readJson(file) {
  if (file.size > SETUP.largestReceipt) {
    const limit = `a receipt's limit of ${SETUP.largestReceipt} bytes`;
    throw new Rejected("over-limit", `it is past ${limit}`);
  }
  const text = await savedText(file);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Rejected("unreadable", `${NAME}: not valid JSON: ${error.message}`);
  }
}

/** The key rides in the statement, so that a fingerprint is all that a verifier needs. */
function claimedKey({ payload }) {
  const line = parseCanonical(payload, "the statement")?.predicate?.publicKey;
  try {
    if (typeof line === "string") return parsePublicKey(line, "publicKey");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  throw new Rejected("malformed", "the statement is not a receipt's: it has no usable publicKey");
}

function unknown(type) {
  const family = (name) => name.slice(0, Math.max(name.lastIndexOf(":v"), 0));
  return Object.keys(SETUP.claims).some((known) => family(known) === family(type))
    ? new Rejected("newer-version", `${NAME} is of the kind ${type}; upgrade samebits`)
    : new Rejected("malformed", `the statement is of the kind ${type}, which is no receipt's`);
}
