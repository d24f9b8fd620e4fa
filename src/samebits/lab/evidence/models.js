// The cases that a signer says are ONNX models. A page imports no model, so it never names one.

import { sha256Hex } from "../../runners/browser/bytes.js";
import { Rejected } from "./causes.js";
import { entries } from "./documents.js";
import { SETUP } from "./setup.js";
import { checkTensors } from "./tensors.js";

/** By their cases' names. `document` is models.json, if the bundle has one. */
export async function readModels(document, cases) {
  const models = new Map(entries(document?.cases ?? {}));
  for (const [kernel, { inputs, outputs }] of models) {
    for (const tensors of [inputs, outputs]) await checkTensors(tensors);
    if (!cases.get(kernel)?.pin.output)
      throw new Rejected("malformed", `models.json names ${kernel}, which is no case with a pin`);
  }
  return models;
}

export const weightsOf = (models) => [...models.values()].flatMap(({ weights }) => weights);

/**
 * `inputs`, which has files by their hashes, with the weights that lie in those files. Where one
 * lies is only the signer's word, so each goes by the hash that it proves to have.
 */
export async function withWeights(inputs, models) {
  const found = new Map(inputs);
  let room = 2 * SETUP.replay.buffer_bytes;
  for (const { sha256, size, file, offset } of weightsOf(models)) {
    const part = inputs.get(file)?.subarray(offset, offset + size);
    if (!part || found.has(sha256) || (room -= part.length) < 0) continue;
    const words = new Uint8Array(4 * Math.ceil(part.length / 4));
    words.set(part);
    found.set(await sha256Hex(words), words);
  }
  return found;
}
