// Characters that draw nothing, or that reorder their neighbours, are shown by their code.

import { h } from "./dom.js";

const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
const EMOJI_GLUE = String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\ufe0f\u200d]`;
const IN_PROSE = new RegExp(String.raw`((?![\n\t]|\r\n|${EMOJI_GLUE})${UNSEEN})`, "gu");
// In a value, even a no-break space makes it another value.
const IN_VALUES = new RegExp(String.raw`((?![\n\t ])(?:${UNSEEN}|\p{Zs}))`, "gu");

const hex = (code) => code.toString(16).padStart(4, "0");

function marked(text, hidden) {
  const mark = (character) =>
    h("mark", { title: "A hidden character" }, `U+${hex(character.codePointAt(0)).toUpperCase()}`);
  return h(
    "bdi",
    text.split(hidden).map((part, index) => (index % 2 ? mark(part) : part)),
  );
}

export const prose = (text) => marked(text, IN_PROSE);
export const literal = (text) => marked(text, IN_VALUES);
export const hasHidden = (text) => text.search(IN_VALUES) >= 0;

/** For form controls, which cannot hold a mark: JSON's \u escapes. */
export const escapeHidden = (text) =>
  text.replace(IN_VALUES, (character) =>
    character
      .split("")
      .map((unit) => `\\u${hex(unit.charCodeAt(0))}`)
      .join(""),
  );
