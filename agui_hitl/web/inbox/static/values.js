// Arguments and previews, to read.

import { h } from "./dom.js";
import { keysOf, own, same, typeOf } from "./json.js";
import { literal } from "./text.js";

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
  if (typeof preview === "string") return h("pre.box", literal(preview));
  const isPair = same(Object.keys(preview).sort(), ["after", "before"]);
  if (!isPair) return h("div.box", valueView(preview));
  const { before, after } = preview;
  if (typeOf(before) === "object" && typeOf(after) === "object") {
    return comparison(["Field", "Before", "After"], before, after, keysOf(before, after));
  }
  return table(["Before", "After"], h("tr", cells(before, after)));
}

/** The arguments that differ, or null if none does. */
export function changesView(proposed, edited, heading, headingBefore = "Proposed") {
  const keys = keysOf(proposed, edited).filter(
    (key) => !same(own(proposed, key), own(edited, key)),
  );
  const headings = ["Argument", headingBefore, heading];
  return keys.length ? comparison(headings, proposed, edited, keys) : null;
}

function comparison(headings, before, after, keys) {
  const row = (key) =>
    h("tr", h("th", { scope: "row" }, literal(key)), cells(own(before, key), own(after, key)));
  return table(headings, keys.map(row));
}

function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  return h("table.comparison", h("thead", head), h("tbody", rows));
}

function cells(before, after) {
  return [h("td", side("del", before, after)), h("td", side("ins", after, before))];
}

/** One side of a change. In text, only the lines that the other side lacks are marked. */
function side(tag, value, other) {
  if (same(value, other)) return valueView(value);
  if (!value || typeof value !== "string" || typeof other !== "string") {
    return h(tag, valueView(value));
  }
  const shared = new Set(other.split("\n"));
  const line = (text) => h("div.value", h(shared.has(text) ? "span" : tag, literal(text)));
  return value.split("\n").map(line);
}
