// Characters that draw nothing, or that reorder their neighbours, are shown by their code.
// Whitespace at either end of a value is shown by its name.

import { h } from "./dom.js";

const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
const EMOJI_GLUE = String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\ufe0f\u200d]`;
const IN_PROSE = new RegExp(String.raw`((?![\n\t]|\r\n|${EMOJI_GLUE})${UNSEEN})`, "gu");
// In a value, even a no-break space makes it another value.
const IN_VALUES = new RegExp(String.raw`((?![\n\t ])(?:${UNSEEN}|\p{Zs}))`, "gu");

const SPACES = { " ": "space", "\t": "tab", "\n": "line break" };

const hex = (code) => code.toString(16).padStart(4, "0");

const mark = (text) => h("mark", { title: "A hidden character" }, text);

function marked(text, hidden) {
  const code = (character) => mark(`U+${hex(character.codePointAt(0)).toUpperCase()}`);
  return text.split(hidden).map((part, index) => (index % 2 ? code(part) : part));
}

function named(whitespace) {
  const name = (run) => (run.length === 1 ? SPACES[run] : `${run.length} ${SPACES[run[0]]}s`);
  const runs = whitespace.match(/ +|\t+|\n+|[^ \t\n]+/g) ?? [];
  return runs.map((run) => (run[0] in SPACES ? mark(name(run)) : marked(run, IN_VALUES)));
}

export const prose = (text) => h("bdi", marked(text, IN_PROSE));

/** A value. For a piece of one, `start` and `end` say at which ends to name whitespace. */
export function literal(text, { start = true, end = true, isolate = true } = {}) {
  const from = start ? text.length - text.trimStart().length : 0;
  const to = end ? Math.max(from, text.trimEnd().length) : text.length;
  const middle = marked(text.slice(from, to), IN_VALUES);
  return h(isolate ? "bdi" : "span", named(text.slice(0, from)), middle, named(text.slice(to)));
}

/** Such as "Starts with a space.", or nothing. */
export function edgesInWords(text) {
  const say = (verb, edge) => (SPACES[edge] ? `${verb} with a ${SPACES[edge]}.` : []);
  return [say("Starts", text[0]), say("Ends", text.slice(1).at(-1))].flat().join(" ");
}

export const hasHidden = (text) => text.search(IN_VALUES) >= 0;

/** For form controls, which cannot hold a mark: JSON's \u escapes. */
export const escapeHidden = (text) =>
  text.replace(IN_VALUES, (character) =>
    character
      .split("")
      .map((unit) => `\\u${hex(unit.charCodeAt(0))}`)
      .join(""),
  );

/** For a label or a menu, which would drop or merge whitespace. Quotes show that it is there. */
export function labelText(text) {
  if (!/^$|^ | $| {2}|[\t\n]/.test(text)) return escapeHidden(text);
  return escapeHidden(JSON.stringify(text)).replace(/(?<= ) /g, "\\u0020");
}
