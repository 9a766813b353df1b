// Arguments and previews, to read.

import { partsOf } from "./differences.js";
import { h } from "./dom.js";
import { same, typeOf } from "./json.js";
import { linesView } from "./lines.js";
import { literal } from "./text.js";

/** A text longer than this is too much to compare by eye. */
const SHORT_CHARS = 120;

const absent = (text) => h("span.absent", text);

export function valueView(value) {
  switch (typeOf(value)) {
    case "undefined":
      return absent("left out");
    case "null":
      return absent("no value");
    case "string":
      return value ? h("span.value", literal(value)) : absent("empty text");
    case "array":
      return value.length
        ? h(
            "ol.items",
            value.map((item) => h("li", valueView(item))),
          )
        : absent("empty list");
    case "object": {
      const pair = ([key, item]) => [h("dt", literal(key)), h("dd", valueView(item))];
      const pairs = Object.entries(value).map(pair);
      return pairs.length ? h("dl.pairs", pairs) : absent("none");
    }
    default:
      return h("span.value", JSON.stringify(value));
  }
}

export function previewView(preview) {
  if (typeof preview === "string") {
    return h("pre.box", literal(preview, { start: false, end: false }));
  }
  const isPair = same(Object.keys(preview).sort(), ["after", "before"]);
  if (!isPair) return h("div.box", valueView(preview));
  const parts = partsOf(preview.before, preview.after);
  const sides = ["Before", "After"];
  if (parts[0]?.name) return comparison("Field", sides, parts);
  if (areLongTexts(preview)) return linesView(preview.before, preview.after, sides);
  return table(sides, h("tr", cells(preview, sides)));
}

/** The fields that differ, at whatever depth, or null if none does. */
export function changesView(proposed, edited, heading, headingBefore = "Proposed") {
  const differs = ({ before, after }) => !same(before, after);
  const parts = partsOf(proposed, edited).filter(differs);
  return parts.length ? comparison("Argument", [headingBefore, heading], parts) : null;
}

function areLongTexts({ before, after }) {
  const isLong = (text) => text.length > SHORT_CHARS || text.trim().includes("\n");
  const texts = [before, after];
  return before !== after && texts.every((text) => typeof text === "string") && texts.some(isLong);
}

function comparison(subject, sides, parts) {
  function row(part) {
    const name = h("bdi", part.name);
    if (!areLongTexts(part)) return h("tr", h("th", { scope: "row" }, name), cells(part, sides));
    return h("tr.long", h("td", { colspan: 3 }, name, linesView(part.before, part.after, sides)));
  }
  return table([subject, ...sides], parts.map(row));
}

function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  return h("div.comparison", h("table", h("thead", head), h("tbody", rows)));
}

/** Where there is no room for columns, each cell is headed by its `data-side`. */
function cells({ before, after }, sides) {
  const isSame = same(before, after);
  // The text "1" and the number 1 would look alike.
  const spells = (text, value) => typeof text === "string" && text === JSON.stringify(value);
  const needsQuotes = spells(before, after) || spells(after, before);
  function cell(value, index) {
    const isRemoved = index === 1 && value === undefined;
    const shown = needsQuotes ? JSON.stringify(value) : value;
    const view = isRemoved ? absent("removed") : valueView(shown);
    return h("td", { "data-side": sides[index] }, isSame ? view : h(["del", "ins"][index], view));
  }
  return [before, after].map(cell);
}
