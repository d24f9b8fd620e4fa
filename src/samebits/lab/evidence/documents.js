// Canonical JSON (RFC 8785), and the schemas that documents must fit.

import { fromUtf8 } from "../../runners/browser/bytes.js";
import { InputError, Rejected } from "./causes.js";
import { schemaFault } from "./schema.js";
import { SETUP } from "./setup.js";

/** The one spelling of a value. RFC 8785 takes its numbers, strings and order from JavaScript. */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (typeof value === "object" && value !== null) {
    return `{${entries(value)
      .map(([key, item]) => `${canonical(key)}:${canonical(item)}`)
      .join(",")}}`;
  }
  const text = JSON.stringify(value);
  if (typeof value === "string" && !value.isWellFormed())
    throw new Error("it has a lone surrogate");
  if (typeof value === "number" && !Number.isSafeInteger(value) && !/[.e]/.test(text)) {
    throw new Error(`the number ${value} is too large`);
  }
  return text;
}

/** An object's keys and values in canonical order, which its own is not if a key is a numeral. */
export const entries = (object) =>
  Object.keys(object)
    .sort()
    .map((key) => [key, object[key]]);

export const equal = (one, other) => canonical(one ?? null) === canonical(other ?? null);

/** A signed document. Any other spelling of it is refused, and so is a repeated key. */
export function parseCanonical(bytes, name) {
  try {
    const text = fromUtf8(bytes);
    const parsed = JSON.parse(text);
    if (canonical(parsed) === text) return parsed;
  } catch (error) {
    throw new Rejected("not-canonical", `${name} is not canonical JSON: ${error.message}`);
  }
  throw new Rejected("not-canonical", `${name} is not canonical JSON (RFC 8785)`);
}

/** The key `version` says which format the document is in. */
export function checkSigned(parsed, schema, name, version = null) {
  const number = version && parsed?.[version];
  const own = SETUP.schemas[schema].properties[version];
  if (Number.isSafeInteger(number) && number > (own?.maximum ?? own?.const ?? 1)) {
    throw new Rejected("newer-version", `${name} has ${version} ${number}; upgrade samebits`);
  }
  const fault = schemaFault(parsed, SETUP.schemas[schema]);
  if (fault) throw new Rejected("malformed", `${name} does not fit its schema: ${fault}`);
}

/** A text file as people save it. Windows PowerShell's `>` writes UTF-16, after a byte-order mark. */
export async function savedText(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]]).decode(bytes);
}

/** A JSON file of the visitor's own, which must fit the schema. */
export async function readDocument(file, schema) {
  let parsed;
  try {
    parsed = JSON.parse(await savedText(file));
  } catch (error) {
    throw new InputError(`${file.name}: not valid JSON: ${error.message}`);
  }
  const fault = schemaFault(parsed, SETUP.schemas[schema]);
  if (fault) throw new InputError(`${file.name}: ${fault} (see schemas/${schema}.schema.json)`);
  return parsed;
}
