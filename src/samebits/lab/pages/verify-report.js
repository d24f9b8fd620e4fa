// A verdict on the page, laid out as report.html lays it out.

import { UNLIKE, controlRemark, likeness } from "../evidence/controls.js";
import { adapterName, sitesOf } from "../evidence/records.js";
import { SETUP } from "../evidence/setup.js";
import { passes } from "../evidence/verdict.js";
import { hasHardware, headline, passingAdapters, summary } from "../evidence/verification.js";
import { counted, some } from "../evidence/words.js";
import {
  $,
  causeList,
  explanation,
  fact,
  groupHeading,
  h,
  mark,
  outcomeWord,
  shownOutcome,
  strip,
  tag,
  totals,
  withHashes,
} from "./dom.js";
import { flagList } from "./options.js";

const SUBSTRATES = ["hardware", "software", "imported", "emulated", "reference"];

export const verdictCard = (tone, words, ...rest) =>
  h(`section.verdict.${tone}`, { id: "verdict" }, h("h2", words), rest);

export const asJson = (value) =>
  h(
    "details",
    h("summary", "This verdict as JSON"),
    h("pre", { id: "json", tabindex: 0 }, json(value)),
  );

/** In ASCII, so that spelling out invisible characters leaves it valid JSON. */
const json = (value) =>
  JSON.stringify(value, null, 2).replace(
    /[^\n -~]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** `noBundle` is for an archive that has nothing of a bundle: it is a slip, and no forgery. */
export function rejection({ code, message, exitCode }, noun, noBundle = false) {
  const causes = [{ code, message }];
  const card = (tone, words, ...rest) =>
    verdictCard(tone, words, rest, causeList(causes), asJson({ exitCode, causes }));
  if (code === "no-key")
    return card("undecided.wants-key", "Not verified yet: give the signer's key.");
  if (noBundle) {
    const cure = ["Give the ", h("code", "evidence.zip"), " that a run wrote, or its folder."];
    return card("bad", "Not verified: this is no bundle.", h("p.pointer", cure));
  }
  if (exitCode === 2) return card("bad", `Not verified: this cannot be read as a ${noun}.`);
  return card(
    code === "other-key" ? "bad.wants-key" : "bad",
    `Refused: do not rely on this ${noun}.`,
  );
}

/** The adapters that passed a case, by their count and the names of the GPUs among them. */
function restsOn(verification) {
  const gpus = sitesOf(passes(verification.records))
    .filter(({ substrate }) => substrate === "hardware")
    .map(({ adapter }) => adapterName(adapter));
  const count = passingAdapters(verification);
  if (gpus.length) return [some([...new Set(gpus)]), `${count}, as the signer describes them`];
  const none = hasHardware(verification) ? "no GPU passed" : "no GPU, so it says nothing of one";
  return [count, none];
}

/**
 * `form` has where the `key` came from, and the `flags` in effect.
 * While a replay is going on, `meter` stands in the card, which says nothing final.
 */
export function report(verification, form, meter = null) {
  const { causes, signer, time, timeSource, manifestSha256, replayed, unfinished } = verification;
  const whole = hasHardware(verification) && !unfinished && !verification.bundle.models.size;
  const tone = causes.length ? "bad" : meter ? "busy" : whole ? "good" : "partial";
  const where = some(sitesOf(replayed).map(({ adapter }) => adapterName(adapter)));
  const replay = replayed.length
    ? [totals(replayed), `on ${where}`]
    : [meter ? "Running" : "Not replayed", "the hashes are the signer's"];
  const facts = h(
    "dl.facts",
    fact("Rests on", ...restsOn(verification)),
    fact("Signed at", time, SETUP.timeSources[timeSource]),
    fact("Replay", ...replay),
    fact("Signer", h("code", signer), form.key, ".wide"),
    fact("Manifest SHA-256", h("code", manifestSha256), null, ".wide"),
    form.flags.length > 0 && fact("Options", flagList(form.flags), null, ".wide"),
  );
  const notes = verification.notes.filter((note) => note !== unfinished);
  const card = verdictCard(
    tone,
    tone === "busy"
      ? "The bundle is authentic and shows agreement. Replaying it here…"
      : headline(verification),
    unfinished && h("p.pointer", withHashes(unfinished)),
    causeList(causes),
    meter,
    facts,
    notes.length > 0 &&
      h(
        "ul.notes",
        notes.map((note) => h("li", withHashes(note))),
      ),
    !meter && asJson(summary(verification)),
  );
  return [card, verification.records.length > 0 && details(verification)];
}

function details({ bundle, records, oracles, replayed }) {
  const signed = sitesOf(records).sort(
    (a, b) => SUBSTRATES.indexOf(a.substrate) - SUBSTRATES.indexOf(b.substrate),
  );
  const here = sitesOf(replayed).map((site) => ({ ...site, substrate: "replayed here" }));
  const columns = [...signed, ...here].map((site, index) => ({
    ...site,
    number: index + 1,
    byCase: new Map(site.records.map((record) => [record.kernel, record])),
  }));
  const cases = SETUP.promises.flatMap(([contract]) =>
    [...bundle.cases.values()].filter(({ pin }) => pin.contract === contract),
  );
  const kernels = cases.map(({ kernel }) => kernel);
  const signedByCase = Map.groupBy(records, ({ kernel }) => kernel);
  const reasons = [...columns.flatMap(reasonItems), ...oracles.map(oracleItem)];
  return [
    h(
      "section",
      h("h2", "Adapters"),
      h(
        "ul.adapters",
        columns.map((column) => adapterItem(column, kernels, signedByCase)),
      ),
    ),
    h(
      "section",
      h("h2", "Cases by adapters"),
      $("legend").content.cloneNode(true),
      grid(cases, columns, signedByCase),
    ),
    reasons.length > 0 && h("section", h("h2", "Reasons"), h("ul.reasons", reasons)),
  ];
}

const title = ({ number, adapter }) => [
  h("span.number", number),
  " ",
  h("span.name", adapterName(adapter)),
  " ",
];

function adapterItem(column, kernels, signedByCase) {
  const { unlike, ran } = likeness(column, signedByCase);
  const controls = `${unlike} of ${counted(ran, "control")} ${UNLIKE}`;
  const { vendor, architecture, description } = column.adapter;
  const said = [vendor, architecture, description, `on ${column.host}`].filter(Boolean).join(" · ");
  return h(
    "li",
    h("div", title(column), tag(column.substrate), h("small", said)),
    h(
      "div",
      strip(kernels.map((kernel) => column.byCase.get(kernel))),
      h("small", totals(column.records), ran > 0 && [" · ", unlike ? h("b", controls) : controls]),
    ),
  );
}

function grid(cases, columns, signedByCase) {
  const headings = columns.map((column) =>
    h("th", { scope: "col" }, title(column), tag(column.substrate)),
  );
  const head = h(
    "tr",
    h("th", { scope: "col" }, "Case"),
    h("th.pin", { scope: "col" }, "Pin"),
    headings,
  );
  const isWrong = ({ kernel }) =>
    columns.some(({ byCase }) => ["fail", "exception"].includes(shownOutcome(byCase.get(kernel))));
  const grouped = Map.groupBy(cases, (own) => (isWrong(own) ? SETUP.wrong[0] : own.pin.contract));
  const bodies = [SETUP.wrong, ...SETUP.promises].map(([group, meaning]) => {
    const rows = grouped.get(group)?.map((own) => {
      const { contract } = own.pin;
      const remarks = [
        contract !== group && contract,
        contract === "control" && controlRemark(signedByCase.get(own.kernel) ?? []),
      ];
      return row(own, columns, remarks.filter(Boolean));
    });
    return rows && h("tbody", groupHeading(group, meaning, columns.length + 2), rows);
  });
  const region = { role: "region", "aria-label": "Cases by adapters", tabindex: 0 };
  return h("div.scroll", region, h("table.grid", h("thead", head), bodies));
}

const short = (sha256) => h("code", { title: sha256 }, sha256.slice(0, 8));
const hashesOf = (record) =>
  [...new Set([record?.outputSha256, record?.rerunSha256])].filter(Boolean);
const letter = (n) => String.fromCharCode(65 + (n % 26)) + (n > 25 ? Math.floor(n / 26) + 1 : "");

function row({ kernel, pin }, columns, remarks) {
  const records = columns.map(({ byCase }) => byCase.get(kernel));
  const hashes = [
    ...new Set(
      [...records.filter((record) => record?.outcome === "pass"), ...records].flatMap(hashesOf),
    ),
  ];
  const lettered = hashes.length > 1 || pin.contract === "control";
  const cells = records.map((record) => {
    const [outcome, own] = [shownOutcome(record), hashesOf(record)];
    const shaded = lettered && outcome === "observed";
    return h(
      shaded ? `td.observed.shade-${hashes.indexOf(own[0]) % 4}` : `td.${outcome}`,
      !shaded && mark(outcome),
      own.map((sha256) => [
        lettered && h("b.letter", letter(hashes.indexOf(sha256))),
        short(sha256),
      ]),
      record && !own.length && h("small", outcomeWord(record)),
    );
  });
  const label = h(
    "th",
    { scope: "row" },
    kernel,
    remarks.map((remark) => [" ", h("small", remark)]),
  );
  return h("tr", label, h("td.pin", pin.output ? short(pin.output.sha256) : "none"), cells);
}

/** The cases of one adapter that share an outcome and a reason. */
function reasonItems(column) {
  const explained = column.records.filter(({ reason }) => reason);
  return Array.from(
    Map.groupBy(explained, (record) => record.outcome + explanation(record)).values(),
    (same) => {
      const outcome = shownOutcome(same[0]);
      const kernels = same.map(({ kernel }) => kernel).join(", ");
      return h(
        "li",
        h("div", mark(outcome), h("b", outcomeWord(same[0])), " ", title(column)),
        h("p", explanation(same[0])),
        h("small", kernels),
      );
    },
  );
}

function oracleItem({ outcome, kernel, provider, host, reason }) {
  const what = ` the oracle case ${kernel}, with ${provider} on ${host}`;
  return h("li", h("div", mark(outcome), h("b", outcome), what), reason && h("p", reason));
}
