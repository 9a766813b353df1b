// A form for a value, from its schema. What has no control of its own is edited as JSON.

import {
  booleanControl,
  choiceControl,
  jsonControl,
  numberControl,
  textControl,
} from "./controls.js";
import { button, fill, h, labelFor, newId } from "./dom.js";
import { own, typeOf } from "./json.js";
import { ANYTHING, blank, fits } from "./schema.js";
import { escapeHidden } from "./text.js";

/** The fields of an object, in the value's own order, so that an untouched form reads the same. */
export function objectFields(schema, value) {
  const properties = schema.properties() ?? new Map();
  const fields = [...new Set([...Object.keys(value), ...properties.keys()])].map((key) => {
    const property = properties.get(key) ?? ANYTHING;
    const name = escapeHidden(key);
    const given = own(value, key);
    if (given !== undefined) return [key, field(name, property, given)];
    const build = () => field(name, property, blank(property));
    return [key, optional(name, property, { empty: undefined, isEmpty: true, build })];
  });
  const entries = () => fields.map(([key, { read }]) => [key, read()]);
  return {
    element: h(
      "div.fields",
      fields.map(([, { element }]) => element),
    ),
    read: () => Object.fromEntries(entries().filter(([, item]) => item !== undefined)),
  };
}

function field(name, schema, value) {
  const variants = schema.variants();
  if (variants) return unionField(name, schema, variants, value);
  const row = (control) => labelled(name, schema, control);
  if (!fits(schema, value)) return row(jsonControl(value, name));
  if (schema.choices) return row(choiceControl(value, schema.choices));
  const type = typeOf(value);
  if (type === "string") return row(textControl(value));
  if (type === "number") return row(numberControl(value, name, schema.type === "integer"));
  if (type === "boolean") return row(booleanControl(value));
  if (type === "array" && schema.items())
    return group(name, schema, listFields(name, schema, value));
  if (type === "object" && schema.properties())
    return group(name, schema, objectFields(schema, value));
  return row(jsonControl(value, name));
}

function unionField(name, schema, variants, value) {
  const others = variants.filter(({ type }) => type !== "null");
  function build() {
    const start = value ?? blank(others[0]);
    const fitting = others.length === 1 ? others : others.filter((each) => fits(each, start));
    const chosen = fitting.length === 1 ? fitting[0] : ANYTHING;
    return field(name, { ...chosen, description: schema.description }, start);
  }
  if (others.length === variants.length) return build();
  return optional(name, schema, { empty: null, isEmpty: value === null, build });
}

/** A field that can be switched off, and then reads as `empty`. */
function optional(name, schema, { empty, isEmpty, build }) {
  const text = empty === null ? "No value" : "Leave out";
  const off = h("input", {
    type: "checkbox",
    checked: isEmpty,
    "aria-label": `${text} for ${name}`,
  });
  const stub = h("div.field", h("div.name", h("span", name), hint(schema)));
  const slot = h("div");
  let inner;
  const show = () => fill(slot, off.checked ? stub : (inner ??= build()).element);
  off.addEventListener("input", show);
  show();
  return {
    element: h("div.optional", slot, h("label.check", off, text)),
    read: () => (off.checked ? empty : inner.read()),
  };
}

function listFields(name, schema, values) {
  const items = new Set();
  const list = h("div.fields");
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  let added = 0;

  function append(value) {
    const itemName = `${name} ${++added}`;
    const item = field(itemName, schema.items(), value);
    function remove() {
      items.delete(item);
      row.remove();
      adder.focus();
      changed();
    }
    const remover = button("quiet", "Remove", remove, { "aria-label": `Remove ${itemName}` });
    const row = h("div.item", item.element, remover);
    items.add(item);
    list.append(row);
    return row;
  }

  function add() {
    append(blank(schema.items())).querySelector("input, select, textarea, button").focus();
    changed();
  }

  const adder = button("quiet", `Add to ${name}`, add);
  for (const value of values) append(value);
  return { element: h("div", list, adder), read: () => [...items].map(({ read }) => read()) };
}

const hint = ({ description }) => description && h("small", { id: newId() }, description);

function labelled(name, schema, { element, read, warning }) {
  const help = hint(schema);
  const caution = warning && h("small.caution", { id: newId() }, warning);
  const described = [help, caution].filter(Boolean).map(({ id }) => id);
  if (described.length) element.setAttribute("aria-describedby", described.join(" "));
  const heading = h("div.name", labelFor(element, name), help);
  return { element: h("div.field", heading, h("div", element, caution)), read };
}

function group(name, schema, { element, read }) {
  return { element: h("fieldset.group", h("legend", name), hint(schema), element), read };
}
