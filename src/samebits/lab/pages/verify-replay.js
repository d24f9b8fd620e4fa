// The replays of one bundle on verify.html. A case that went wrong stays in its verdict until that
// case is run again, however the replay ends.

import { withWeights } from "../evidence/models.js";
import { replay, withFailedReplay, withReplay, withheldFrom } from "../evidence/replay.js";
import { promised } from "../evidence/verdict.js";
import { counted, some } from "../evidence/words.js";
import { $, fill, h, shownOutcome, totals } from "./dom.js";
import { readInputs } from "./files.js";

// A replay ends only between two plans, so the next waits for it.
let gpuIsFree = Promise.resolve();

export class Replays {
  #wrong = new Map();

  /** The verdict without a new replay. */
  without(verification) {
    const unfinished = "The replay is turned off, but an earlier one of this bundle went wrong.";
    return this.#wrong.size ? this.#verdict(verification, [], unfinished) : verification;
  }

  /** The verdict once a new replay has ended. Until then, `showMeter` has its progress. */
  async run(verification, runners, signal, showMeter) {
    const { bundle } = verification;
    const all = promised(bundle.cases);
    const inputs = await withWeights(await readInputs($("inputs").files), bundle.models);
    const left = new Set(all.filter((own) => withheldFrom(own, bundle, inputs)));
    const due = all.filter((own) => !left.has(own));

    const records = [];
    const bar = h("progress", { max: due.length, value: 0, "aria-label": "Cases replayed" });
    const [words, button] = [h("small"), h("button", "Stop the replay")];
    let stopped = false;
    const stop = new Promise((resolve) => (button.onclick = () => resolve((stopped = true))));
    const work = async () => {
      if (stopped || signal.aborted) return;
      for await (const record of replay(bundle, due, runners, inputs)) {
        this.#wrong.delete(record.kernel);
        if (shownOutcome(record) === "fail") this.#wrong.set(record.kernel, record);
        bar.value = records.push(record);
        fill(words, `${records.length} of ${due.length} · ${totals(records)}`);
        if (stopped || signal.aborted) return;
      }
    };
    let failure = null;
    if (due.length) {
      showMeter(h("div.actions", button, h("div.meter", bar, words)));
      gpuIsFree = gpuIsFree.then(work).catch((error) => (failure = error));
      await Promise.race([gpuIsFree, stop]);
    }

    const names = some(Array.from(left, ({ kernel }) => kernel));
    const files = [...left].flatMap(({ kernel }) =>
      Object.values(bundle.models.get(kernel)?.files ?? {}),
    );
    const lacking = some([...new Set(files)].filter((sha256) => !inputs.has(sha256)));
    const unfinished = [
      records.length < due.length &&
        `The replay was stopped after ${records.length} of ${counted(due.length, "case")}.`,
      left.size &&
        `Not replayed, for want of data that the bundle leaves out: ${names}. ` +
          `Give its files under "More options", or use samebits verify --inputs.`,
      lacking && `The weights are in the files with the SHA-256 ${lacking}.`,
    ];
    const verdict = this.#verdict(verification, records, unfinished.filter(Boolean).join(" "));
    return failure ? withFailedReplay(verdict, failure) : verdict;
  }

  /** `unfinished` says why some cases were not replayed, if that is so. */
  #verdict(verification, records, unfinished) {
    const all = [...new Set([...records, ...this.#wrong.values()])];
    return withReplay(verification, all, unfinished);
  }
}
