// Any signed claim on the page, by its schema's outline, laid out as claim.html lays it out.

import { entries } from "../evidence/documents.js";
import { SETUP } from "../evidence/setup.js";
import { contents, form, grouped } from "../evidence/tensors.js";
import { fact, h } from "./dom.js";
import { asJson, verdictCard } from "./verify-report.js";

const HEADLINE = "Authentic: the signature is good. Nothing was re-run.";

/** `key` says where the signer's key came from. */
export function claimReport({ signer, predicateType, subjects, predicate, outline }, key) {
  const files = [...subjects].sort(([a], [b]) => (a < b ? -1 : 1));
  const parts = [
    ...partsOf(outline.parts, predicate),
    table("Files", "Each is bound by its hash.", ["Name", "SHA-256"], files, (row) => row),
  ];
  const only = (tag) => parts.filter((part) => part.matches(tag));
  const { time } = predicate;
  return [
    verdictCard(
      "partial",
      HEADLINE,
      h(
        "p.pointer",
        "This page shows who made the claim, and not that it is true. ",
        h("code", "samebits verify --replay"),
        " works it out again.",
      ),
      h(
        "dl.facts",
        fact("Signer", h("code", signer), key, ".wide"),
        fact("Signed at", time, SETUP.timeSources.signer, ".wide"),
      ),
      asJson({ exitCode: 0, causes: [], headline: HEADLINE, signer, time, predicateType }),
    ),
    h(
      "section.card",
      { id: "claim" },
      h("h2", "What the signer claims"),
      h("p", outline.sentence),
      h("dl.facts", only("div")),
    ),
    only("section"),
  ];
}

function* partsOf(parts, claim) {
  for (const { key, title, remark, show, parts: inner } of parts) {
    const value = claim[key] ?? null;
    if (value === null) continue;
    if (show === "tensors") {
      const row = (x) => [x.name, form(x), contents(x, SETUP.mostShown), x.sha256];
      yield table(title, remark, ["Name", "Holds", "Values", "SHA-256"], value, row);
    } else if (inner.length && Array.isArray(value)) {
      const headings = inner.map((column) => column.title);
      yield table(title, remark, headings, value, (item) => inner.map((c) => words(item[c.key])));
    } else if (inner.length && typeof value === "object") {
      yield* partsOf(inner, value);
    } else {
      const text = words(value);
      yield fact(title, text, remark, text.length > 60 ? ".whole" : ".wide");
    }
  }
}

function table(title, remark, headings, items, rowOf) {
  const cell = (text, at) =>
    at
      ? h("td", headings[at] === "SHA-256" ? h("code", text) : text)
      : h("th", { scope: "row" }, text);
  const rows = items.slice(0, SETUP.mostShown).map((item) => h("tr", rowOf(item).map(cell)));
  const head = headings.map((name) => h("th", { scope: "col" }, name));
  return h(
    "section",
    h("h2", title),
    remark && h("p", remark),
    h(
      "div.scroll",
      { role: "region", "aria-label": title, tabindex: 0 },
      h("table.claim", h("thead", h("tr", head)), h("tbody", rows)),
    ),
    items.length > rows.length && h("p.aside", `And ${items.length - rows.length} more.`),
  );
}

function words(value) {
  if (value === null || value === undefined) return "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object") return String(value);
  const most = SETUP.mostShown;
  const items = Array.isArray(value) ? value : entries(value).map(([k, v]) => `${k} ${words(v)}`);
  const more = items.length > most ? ` and ${grouped(items.length - most)} more` : "";
  return (items.slice(0, most).map(words).join(", ") || "none") + more;
}
