// Where two JSON values differ, down to the single field.

import { diff } from "./diff.js";
import { keysOf, own, same, typeOf } from "./json.js";
import { labelText } from "./text.js";

/** How many items ahead to look for the one that an edited item came from. */
const LOOKAHEAD = 20;

export const fieldName = (parent, key) => (parent ? `${parent} › ${key}` : key);
export const itemName = (list, index) => `${list || "Item"} ${index + 1}`;

/** Gives `{name, before, after}` for each part, including those that are the same. */
export function partsOf(before, after, name = "") {
  const type = typeOf(before) === typeOf(after) && typeOf(before);
  if (!["object", "array"].includes(type) || (name && same(before, after))) {
    return [{ name, before, after }];
  }
  if (type === "object") {
    return keysOf(before, after).flatMap((key) =>
      partsOf(own(before, key), own(after, key), fieldName(name, labelText(key))),
    );
  }
  // An item keeps the number that it had, as it does in the form.
  return aligned(before, after).flatMap(([index, newIndex]) => {
    const item = index < 0 ? `${name} (new, in place ${newIndex + 1})` : itemName(name, index);
    return partsOf(before[index], after[newIndex], item.trimStart());
  });
}

/** Each item's position before and after, or -1, so that removing one does not change the rest. */
function aligned(before, after) {
  const texts = (items) => items.map((item) => JSON.stringify(item));
  return diff(texts(before), texts(after)).flatMap(({ start, newStart, kept, removed, added }) => {
    if (kept || removed.length === added.length) {
      return (kept ?? added).map((_, index) => [start + index, newStart + index]);
    }
    const pairs = [];
    const end = start + removed.length;
    let next = start;
    for (let newIndex = newStart; newIndex < newStart + added.length; newIndex++) {
      const found = mostAlike(after[newIndex], before.slice(next, Math.min(end, next + LOOKAHEAD)));
      for (let skipped = 0; skipped < found; skipped++) pairs.push([next++, -1]);
      pairs.push([found < 0 ? -1 : next++, newIndex]);
    }
    while (next < end) pairs.push([next++, -1]);
    return pairs;
  });
}

/** The position of the object that shares most fields with `item`, or -1 if none shares any. */
function mostAlike(item, candidates) {
  const shared = (other) =>
    typeOf(item) === "object" && typeOf(other) === "object"
      ? Object.keys(item).filter((key) => same(item[key], own(other, key))).length
      : 0;
  const scores = candidates.map(shared);
  return scores.indexOf(Math.max(1, ...scores));
}
