// The inputs and outputs of a model's claim: that their values fit their hashes, and their words.

import { fromBase64, sha256Hex, view } from "../../runners/browser/bytes.js";
import { Rejected } from "./causes.js";
import { SETUP } from "./setup.js";

const scratch = new DataView(new ArrayBuffer(4));

function half(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const finite = exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
  return (bits >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NaN : Infinity);
}

const READERS = {
  bool: (data, at) => data.getUint8(at) !== 0,
  int8: (data, at) => data.getInt8(at),
  uint8: (data, at) => data.getUint8(at),
  int32: (data, at) => data.getInt32(at, true),
  uint32: (data, at) => data.getUint32(at, true),
  int64: (data, at) => data.getBigInt64(at, true),
  float16: (data, at) => half(data.getUint16(at, true)),
  bfloat16: (data, at) => (scratch.setUint32(0, data.getUint16(at, true) << 16), scratch.getFloat32(0)),
  float32: (data, at) => data.getFloat32(at, true),
};

const product = (sizes) => (sizes.includes(0) ? 0 : sizes.reduce((all, size) => all * size, 1));
const isFloat = ({ type }) => type.includes("float");

export const grouped = (number) => number.toLocaleString("en-US");

/** A reader is shown the values and a replay goes by the hash, so the two must agree. */
export async function checkTensors(tensors) {
  for (const { name, type, shape, sha256, data } of tensors.filter((x) => "data" in x)) {
    const bytes = data.length % 4 ? null : fromBase64(data);
    const size = product(shape) * SETUP.itemBytes[type];
    if (bytes?.length !== size || (await sha256Hex(bytes)) !== sha256) {
      throw new Rejected("malformed", `the values of ${name} do not fit its shape and hash`);
    }
  }
  if (new Set(tensors.map(({ name }) => name)).size < tensors.length)
    throw new Rejected("malformed", "it names an input or an output twice");
}

/** Such as "1×7 whole numbers (int64)". */
export function form(x) {
  const noun = x.type === "bool" ? "truth value" : isFloat(x) ? "number" : "whole number";
  return `${x.shape.join("×") || "one"} ${noun}${product(x.shape) === 1 ? "" : "s"} (${x.type})`;
}

/** Its first `most` values and, if it has more, its largest. */
export function contents(x, most) {
  if (!("data" in x)) return "withheld";
  const [data, width] = [view(fromBase64(x.data)), SETUP.itemBytes[x.type]];
  const values = Array.from({ length: data.byteLength / width }, (_, at) =>
    READERS[x.type](data, at * width),
  );
  const text = isFloat(x) ? floatText : String;
  const shown = values.slice(0, most).map(text).join(", ") || "none";
  if (values.length <= most) return shown;
  const more = `${shown} and ${grouped(values.length - most)} more`;
  if (!isFloat(x) || values.some(Number.isNaN)) return more;
  const at = values.reduce((best, value, index) => (value > values[best] ? index : best), 0);
  const position = x.shape.map(
    (size, axis) => Math.floor(at / product(x.shape.slice(axis + 1))) % size,
  );
  return `${more}; the largest is ${text(values[at])}, at [${position.join(", ")}]`;
}

/** As few digits as tell it from every other float32. */
function floatText(value) {
  if (!Number.isFinite(value)) return value > 0 ? "inf" : value < 0 ? "-inf" : "nan";
  let digits = 1;
  while (Math.fround(value.toPrecision(digits)) !== value) digits++;
  const text = Object.is(value, -0) ? "-0" : String(Number(value.toPrecision(digits)));
  return /[.e]/.test(text) ? text : `${text}.0`;
}
