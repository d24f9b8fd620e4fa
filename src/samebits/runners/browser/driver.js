// The page's side of `BrowserRunner`. Bytes cross as base64, in pieces that Playwright can carry.

import { concat, fromBase64, toBase64 } from "./bytes.js";
import { DeviceError, findRunners } from "./runner.js";

let runners = [];
let pieces = new Map();
let results = new Map();

export async function open(setup, backend, version) {
  runners = await findRunners(setup, backend, version);
  return runners.map(({ adapter, substrate }) => ({ adapter, substrate }));
}

export function put(sha256, piece) {
  pieces.set(sha256, [...(pieces.get(sha256) ?? []), fromBase64(piece)]);
}

/** Runs a plan on the data that was `put`. Gives null, or the error's kind and message. */
export async function run(index, plan, read) {
  const given = pieces;
  pieces = new Map();
  try {
    results = await runners[index].run(plan, (sha256) => concat(given.get(sha256) ?? []), read);
    return null;
  } catch (error) {
    if (error instanceof DeviceError) return [error.kind, error.message];
    throw error;
  }
}

export const get = (name, start, end) => toBase64(results.get(name).subarray(start, end));
