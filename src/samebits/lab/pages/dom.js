// The parts that both pages are made of. A string always becomes text, and never markup.

import { counted, tally } from "../evidence/words.js";

const MOST_CAUSES = 8;
const ESCAPES = { "\t": "\\t", "\r": "\\r" };

export const $ = (id) => document.getElementById(id);

/** Tells start.js that an error is no longer one of starting up. */
export const started = () => document.body.toggleAttribute("data-started", true);

/** `text` with invisible characters spelt out, so that a name cannot hide or reorder its context. */
export function printable(text) {
  return String(text).replace(/(?![ \n])[\p{C}\p{Z}]/gu, (character) => {
    const code = character.codePointAt(0);
    const [letter, digits] = code > 0xffff ? ["U", 8] : code > 0xff ? ["u", 4] : ["x", 2];
    return ESCAPES[character] ?? `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
}

/** Replaces a node's children. Lists are flattened, and null, false and "" are left out. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

/** An element, from "tag.class.class", its attributes if it has any, and its children. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return fill(node, children);
}

export const mark = (outcome) =>
  h(`span.mark.${outcome}`, {
    role: "img",
    "aria-label": outcome === "none" ? "no record" : outcome,
  });

export const tag = (kind) => h(`span.tag.${kind.split(" ")[0]}`, kind);

export const fact = (name, value, remark, width = "") =>
  h(`div${width}`, h("dt", name), h("dd", value, remark && h("small", remark)));

/** A compile error is a skip in a record, but never a quiet one on a page. */
export const shownOutcome = (record) =>
  !record ? "none" : record.compileErrors.length ? "fail" : record.outcome;

/** What a record's row calls it. `totals` counts by the same words. */
export const outcomeWord = (record) =>
  record.compileErrors.length ? "compile error" : record.outcome;

/** Such as "40 pass, 1 skip, 2 compile errors". */
export function totals(records) {
  const compiled = records.filter(({ compileErrors }) => !compileErrors.length);
  const errors = records.length - compiled.length;
  return [tally(compiled), errors && counted(errors, "compile error")].filter(Boolean).join(", ");
}

/** A tick for each record. One that is undefined is yet to come. */
export const strip = (records) =>
  h(
    "span.strip",
    { "aria-hidden": true },
    records.map((record) => h(`i.${shownOutcome(record)}`)),
  );

export const groupHeading = (contract, promise, columns) =>
  h(
    "tr.group",
    h("th", { scope: "rowgroup", colspan: columns }, h("span", h("b", contract), " ", promise)),
  );

/** `text` with each fingerprint and hash in a monospace face, in which l and I can be told apart. */
export const withHashes = (text) =>
  text
    .split(/(SHA256:[A-Za-z0-9+/]+|\b[0-9a-f]{64}\b)/)
    .map((part, at) => (at % 2 ? h("code", part) : part));

export function causeList(causes) {
  const list = (listed) =>
    h(
      "ul.causes",
      listed.map(({ code, message }) => h("li", h("span.tag", code), " ", withHashes(message))),
    );
  const rest = causes.slice(MOST_CAUSES);
  return [
    causes.length > 0 && list(causes.slice(0, MOST_CAUSES)),
    rest.length > 0 && h("details", h("summary", counted(rest.length, "more cause")), list(rest)),
  ];
}

/** Why a record did not pass, and where it first left the reference. */
export function explanation({ reason, compileErrors, firstDifference: d }) {
  const distance = d && d.ulps !== null ? `, ${counted(d.ulps, "ulp")} away` : "";
  const where = d && `It first differs in ${d.operation}, dispatch ${d.dispatch} (${d.entry})`;
  const difference =
    d && `${where}: ${d.buffer}[${d.index}] is ${d.observed}, not ${d.expected}${distance}`;
  return [reason, ...compileErrors, difference].filter(Boolean).join("\n");
}
