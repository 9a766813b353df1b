// Two long texts, compared line by line. What is folded away is one button from being shown.

import { diff } from "./diff.js";
import { button, h } from "./dom.js";
import { literal } from "./text.js";

const CONTEXT_LINES = 2;
/** Drawing every line of a very large text at once would stall the page. */
const ROWS_AT_ONCE = 300;
const WORD_STEPS = 10_000;
const WORD_CHARS = 20_000;
const KINDS = {
  kept: { tag: "span", sign: "" },
  removed: { tag: "del", sign: "−", words: "Removed: " },
  added: { tag: "ins", sign: "+", words: "Added: " },
};

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function linesView(before, after, [nameBefore, nameAfter]) {
  const runs = diff(linesOf(before), linesOf(after));
  const rows = runs.flatMap((run, index) =>
    run.kept ? keptRows(run, index === 0, index === runs.length - 1) : changedRows(run),
  );
  const key = (kind, name) => {
    const lines = count(rows.filter((row) => row.kind === kind).length, "line");
    return h("span", h(KINDS[kind].tag, `${KINDS[kind].sign} ${name}`), ` ${lines} ${kind}`);
  };
  return h(
    "div.diff",
    h("p.diff-key", key("removed", nameBefore), key("added", nameAfter)),
    h("div.diff-lines", firstRows(rows)),
  );
}

const linesOf = (text) => (text ? text.split("\n") : []);

function keptRows({ kept, newStart }, isFirst, isLast) {
  const rows = kept.map((text, index) => ({ kind: "kept", text, number: newStart + index + 1 }));
  const [from, to] = [isFirst ? 0 : CONTEXT_LINES, rows.length - (isLast ? 0 : CONTEXT_LINES)];
  if (to - from < 2) return rows;
  return [...rows.slice(0, from), { folded: rows.slice(from, to) }, ...rows.slice(to)];
}

function changedRows({ removed, added, start, newStart }) {
  const rows = (kind, lines, first, others) =>
    lines.map((text, index) => ({ kind, text, number: first + index + 1, other: others[index] }));
  return [...rows("removed", removed, start, added), ...rows("added", added, newStart, removed)];
}

function firstRows(rows) {
  const view = (row) => (row.folded ? fold(row.folded) : lineView(row));
  const rest = rows.slice(ROWS_AT_ONCE);
  return [...rows.slice(0, ROWS_AT_ONCE).map(view), ...(rest.length ? [fold(rest)] : [])];
}

function fold(rows) {
  const changed = rows.filter(({ kind }) => kind === "removed" || kind === "added").length;
  const lines = rows.reduce((sum, { folded }) => sum + (folded?.length ?? 1), 0);
  const text = changed
    ? `Show more: ${count(changed, "changed line")} not shown yet`
    : `Show ${count(lines, "unchanged line")}`;
  const element = button(changed ? "fold.warn" : "fold", text, () => {
    const shown = firstRows(rows);
    element.replaceWith(...shown);
    if (shown[0].tabIndex < 0) shown[0].tabIndex = -1;
    shown[0].focus({ preventScroll: true });
  });
  return element;
}

function lineView(row) {
  const { tag, sign, words } = KINDS[row.kind];
  return h(
    `div.diff-line.${row.kind}`,
    h("span.gutter", { "aria-hidden": "true" }, h("span", `${row.number}`), h("b", sign)),
    h(tag, words && h("span.unseen", words), wordsView(row)),
  );
}

/** Where a line was reworded, the words that differ stand out. */
function wordsView({ kind, text, number, other }) {
  const runs = other && text.length + other.length < WORD_CHARS ? wordRuns(kind, text, other) : [];
  const isReworded = runs.some(({ kept }) => kept?.join("").trim());
  const parts = isReworded
    ? runs.map((run) => [(run.kept ?? run[kind]).join(""), !run.kept]).filter(([part]) => part)
    : [[text, false]];
  const view = ([part, differs], index) => {
    // Indentation shows by itself, unless it is all that differs.
    const start = (index === 0 && number === 1) || (differs && !part.trim());
    const shown = literal(part, { start, end: index === parts.length - 1, isolate: false });
    return differs ? h("strong", shown) : shown;
  };
  return h("bdi", parts.map(view));
}

function wordRuns(kind, text, other) {
  const wordsOf = (line) => line.match(/\s+|\S+/g) ?? [];
  const [before, after] = kind === "removed" ? [text, other] : [other, text];
  return diff(wordsOf(before), wordsOf(after), WORD_STEPS);
}
