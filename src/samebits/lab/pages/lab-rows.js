// The lab's two tables: cases beside their pins, and controls as observations.

import { controlRemark } from "../evidence/controls.js";
import { classify } from "../evidence/outcomes.js";
import { SETUP } from "../evidence/setup.js";
import { counted } from "../evidence/words.js";
import { $, explanation, fill, groupHeading, h, mark, outcomeWord, shownOutcome } from "./dom.js";

const OBSERVATIONS = {
  agreeing: "Both runs gave the same bytes",
  "run-to-run only": "The two runs gave different bytes",
};

const hash = (sha256) => sha256 && h("code.hash", { title: sha256 }, sha256);
const breakable = (name) => name.split(/(?<=[/:])/).map((part) => [part, h("wbr")]);
const isControl = ({ pin }) => pin.contract === "control";

/** Lays out the tables, and returns a function that shows a case's record, or that it has none. */
export function layOut(cases) {
  const rows = new Map(cases.map((own) => [own, [h("tr"), h("tr.remark", { hidden: "" })]]));
  for (const [contract, promise] of SETUP.promises) {
    const listed = cases.filter(({ pin }) => pin.contract === contract).map((own) => rows.get(own));
    if (contract === "control") $("control-table").append(h("tbody", listed));
    else if (listed.length)
      $("case-table").append(h("tbody", groupHeading(contract, promise, 6), listed));
  }
  $("observations").hidden = !cases.some(isControl);
  $("cases").hidden = cases.every(isControl);

  return (own, record = null, running = false) => {
    const [row, remark] = rows.get(own);
    const cells = isControl(own) ? controlCells(own, record) : caseCells(own, record);
    fill(row, h("th", { scope: "row" }, breakable(own.kernel)), cells).classList.toggle(
      "running",
      running,
    );
    const why = record && (record.reason || !isControl(own)) && explanation(record);
    fill(remark, h("td", { colspan: cells.length + 1 }, why)).hidden = !why;
  };
}

function outcomeCell(record) {
  const outcome = shownOutcome(record);
  return h(
    `td.${outcome}`,
    mark(outcome),
    record && (hash(record.outputSha256) ?? h("small", outcomeWord(record))),
  );
}

function caseCells({ pin }, record) {
  const count = (status) =>
    status && [status.count, status.flags > 0 && h("small", ` flags ${status.flags}`)];
  const ran = record?.outputSha256 && record;
  return [
    outcomeCell(record),
    h("td.pinned", hash(pin.output?.sha256)),
    h("td.figure", count(ran?.status)),
    h("td.figure.pinned", count(pin.output)),
    h("td.figure.spare", ran && `${ran.durationMs} ms`),
  ];
}

function controlCells({ reference }, record) {
  return [
    outcomeCell(record),
    h("td.spare", hash(record?.rerunSha256)),
    h("td.spare", hash(reference) ?? "none"),
    h("td.words", record && observation(record, reference)),
  ];
}

function observation(record, reference) {
  const kind = classify([record]);
  if (!OBSERVATIONS[kind]) return h("b", kind);
  const { outputSha256, firstDifference: d } = record;
  const extent = d ? ` in ${d.differing} of ${counted(d.of, "word")}` : "";
  const against =
    outputSha256 === reference ? "equals the CPU's" : `differs from the CPU's${extent}`;
  return [
    h("b", controlRemark([record], reference)),
    " ",
    h("small", OBSERVATIONS[kind], reference && `; the first ${against}`, "."),
  ];
}
