// Why a bundle does not verify. The codes are those of `samebits verify`.

import { SETUP } from "./setup.js";

/** Wrong usage, or input that cannot be read. */
export class InputError extends Error {}

/** Signed evidence is unreadable, or altered, malformed or untrusted. */
export class Rejected extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
    this.exitCode = SETUP.unreadable.includes(code) ? 2 : 1;
  }
}

/** One reason why an authentic bundle does not show agreement. */
export const cause = (code, message) => ({ code, message });
