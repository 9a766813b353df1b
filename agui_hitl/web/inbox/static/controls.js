// The control for one value. Each gives `{element, read}`; `read` may throw an InputError.

import { h } from "./dom.js";
import { parse, same } from "./json.js";
import { escapeHidden, hasHidden } from "./text.js";

const INTEGER = /^-?(0|[1-9]\d*)$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

export class InputError extends Error {
  constructor(element, message) {
    super(message);
    this.element = element;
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

export function textControl(value) {
  if (!hasHidden(value)) {
    const element = textArea(value);
    return { element, read: () => element.value };
  }
  const element = textArea(escapeHidden(value.replaceAll("\\", "\\\\")));
  const unescape = (match, code) => (code ? String.fromCharCode(parseInt(code, 16)) : "\\");
  return {
    element,
    warning: "Contains hidden characters, shown here as \\u codes.",
    read: () => element.value.replace(/\\(?:u([\da-fA-F]{4})|\\)/g, unescape),
  };
}

/** Not type="number", which a scroll wheel changes and a locale reads in its own way. */
export function numberControl(value, name, isInteger) {
  const element = h("input.number", { value: JSON.stringify(value), autocomplete: "off" });
  function read() {
    const text = element.value.trim();
    if ((isInteger ? INTEGER : NUMBER).test(text)) return JSON.rawJSON(text);
    const wanted = isInteger ? "a whole number, such as 1250" : "a number, such as 1250.50";
    throw new InputError(element, `${name}: enter ${wanted}.`);
  }
  return { element, read };
}

export function booleanControl(value) {
  const element = h("input", { type: "checkbox", checked: value });
  return { element, read: () => element.checked };
}

export function choiceControl(value, choices) {
  const text = (choice) => (typeof choice === "string" ? choice : JSON.stringify(choice));
  const option = (choice) =>
    h("option", { selected: same(choice, value) }, escapeHidden(text(choice)));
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
