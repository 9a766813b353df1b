// The control for one value. Each gives `{element, read}`; `read` may throw an InputError.

import { fill, h } from "./dom.js";
import { fitsFloat, parse, same } from "./json.js";
import { edgesInWords, escapeHidden, hasHidden, labelText } from "./text.js";

/** A longer text gets the whole width of the form. */
const PROSE_CHARS = 200;
const INTEGER = /^-?(0|[1-9]\d*)$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

/** A mistake in `element`. `pattern` is the regular expression that its text has to match. */
export class InputError extends Error {
  constructor(element, message, pattern) {
    super(message);
    this.element = element;
    this.pattern = pattern;
  }
}

/** It wraps and grows, where an `input` would hide the end of a long value and drop line breaks. */
export function textArea(text = "", attributes = {}) {
  const rows = text.split("\n").reduce((sum, line) => sum + (Math.ceil(line.length / 40) || 1), 0);
  // Spell checking may send the text to the browser's maker.
  const plain = { spellcheck: "false", autocapitalize: "off" };
  const element = h("textarea", { rows, ...plain, ...attributes });
  element.value = text;
  return element;
}

/** Also gives `caution`, an element that tells of what the field cannot show. */
export function textControl(value, { isMultiline = value.includes("\n") } = {}) {
  const isEscaped = hasHidden(value);
  const element = textArea(isEscaped ? escapeHidden(value.replaceAll("\\", "\\\\")) : value);
  element.classList.toggle("prose", value.length > PROSE_CHARS);
  const unescape = (match, code) => (code ? String.fromCharCode(parseInt(code, 16)) : "\\");
  const read = () =>
    isEscaped ? element.value.replace(/\\(?:u([\da-fA-F]{4})|\\)/g, unescape) : element.value;
  const caution = h("small.caution", { "aria-live": "polite" });

  function warn(advice) {
    const hidden = isEscaped
      ? "Contains hidden characters, shown here as \\u codes."
      : hasHidden(read()) && "Contains hidden characters.";
    const text = [hidden, edgesInWords(read()), advice].filter(Boolean).join(" ");
    if (caution.textContent !== text) fill(caution, text);
  }

  element.addEventListener("input", () => warn());
  // People press Enter to finish a value, and the line break would go to the tool.
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (isMultiline || element.value.trim().includes("\n")) return;
    event.preventDefault();
    warn("For a new line, press Shift+Enter.");
  });
  warn();
  return { element, read, caution };
}

/**
 * Not type="number", which a scroll wheel changes and a locale reads in its own way.
 * If the schema `takesText` too, as a Decimal's does, digits that a float would lose go as text.
 */
export function numberControl(value, name, { type, takesText }) {
  const given = JSON.stringify(value);
  const element = h("input.number", { value: given, autocomplete: "off" });
  const isInteger = type === "integer";
  function read() {
    const text = element.value.trim();
    if (!(isInteger ? INTEGER : NUMBER).test(text)) {
      const wanted = isInteger ? "a whole number, such as 1250" : "a number, such as 1250.50";
      throw new InputError(element, `${name}: enter ${wanted}.`);
    }
    if (isInteger || text === given || fitsFloat(text)) return JSON.rawJSON(text);
    if (takesText) return text;
    const nearest = Number.isFinite(Number(text)) ? ` The nearest is ${Number(text)}.` : "";
    throw new InputError(element, `${name}: this has more digits than the tool keeps.${nearest}`);
  }
  return { element, read };
}

export function booleanControl(value) {
  const element = h("input", { type: "checkbox", checked: value });
  return { element, read: () => element.checked };
}

export function choiceControl(value, choices) {
  const text = (choice) =>
    typeof choice === "string" ? labelText(choice) : escapeHidden(JSON.stringify(choice));
  const option = (choice) => h("option", { selected: same(choice, value) }, text(choice));
  const element = h("select", choices.map(option));
  return { element, read: () => choices[element.selectedIndex] };
}

export function jsonControl(value, name) {
  const element = textArea(escapeHidden(JSON.stringify(value, null, 2)), { class: "json" });
  function read() {
    try {
      return parse(element.value);
    } catch (error) {
      throw new InputError(element, `${name}: this is not valid JSON. ${error.message}`);
    }
  }
  return { element, read };
}
