// Counts and lists in a sentence.

const OUTCOMES = ["pass", "fail", "exception", "skip", "observed"];

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const mebibytes = (size) => `${size / 2 ** 20} MiB`;

export function some(names, most = 4) {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** Such as "40 pass, 1 skip". */
export function tally(records) {
  const groups = Map.groupBy(records, (record) => record.outcome);
  const seen = OUTCOMES.filter((outcome) => groups.has(outcome));
  return seen.map((outcome) => `${groups.get(outcome).length} ${outcome}`).join(", ");
}
