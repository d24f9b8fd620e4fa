// Bytes, text and hashes.

export const utf8 = (text) => new TextEncoder().encode(text);

/** Throws on bytes that are not UTF-8, and keeps a byte-order mark, which hashes cover. */
export const fromUtf8 = (bytes) =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function concat(parts) {
  const whole = new Uint8Array(sum(parts.map((part) => part.length)));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** One character for each byte, so that string methods can search and compare bytes. */
export function toBinary(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + 8192));
  }
  return text;
}

export const toBase64 = (bytes) => btoa(toBinary(bytes));

export function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

export const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));

export const sha256Hex = async (bytes) =>
  Array.from(await sha256(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Inflates a raw DEFLATE stream, and throws as soon as it gives more than `most` bytes. */
export async function inflate(packed, most) {
  const stream = new DecompressionStream("deflate-raw");
  const [writer, reader] = [stream.writable.getWriter(), stream.readable.getReader()];
  const parts = [];
  const read = async () => {
    for (let part; (part = (await reader.read()).value); parts.push(part)) {
      if ((most -= part.length) < 0) throw new Error("it is longer than its stated size");
    }
  };
  // A browser inflates all of a piece at once, to as much as 1032 times its size.
  const write = async () => {
    for (let at = 0; at < packed.length; at += 2 ** 15)
      await writer.write(packed.subarray(at, at + 2 ** 15));
    await writer.close();
  };
  await Promise.all([read(), write()]);
  return concat(parts);
}
