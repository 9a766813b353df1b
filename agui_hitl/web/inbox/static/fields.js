// A form for a value, from its schema. What has no control of its own is edited as JSON.
//
// A field gives `{element, read, locate}`. `locate` takes the rest of a path as the service writes
// it, such as "1.qty", and gives the `{name, element}` of the control that now holds that value.
// A field's `place` is its `label`, and its `name` in messages, which names its groups too.

import {
  booleanControl,
  choiceControl,
  jsonControl,
  numberControl,
  textControl,
} from "./controls.js";
import { fieldName, itemName } from "./differences.js";
import { button, fill, h, labelFor, newId } from "./dom.js";
import { own, typeOf } from "./json.js";
import { ANYTHING, blank, fits } from "./schema.js";
import { labelText } from "./text.js";

/** The fields of an object, in the value's own order, so that an untouched form reads the same. */
export function objectFields(schema, value, parent = "") {
  const properties = schema.properties() ?? new Map();
  const fields = [...new Set([...Object.keys(value), ...properties.keys()])].map((key) => {
    const property = properties.get(key) ?? ANYTHING;
    const place = { label: labelText(key), name: fieldName(parent, labelText(key)) };
    const given = own(value, key);
    if (given !== undefined) return [key, field(place, property, given)];
    const build = () => field(place, property, blank(property));
    return [key, optional(place, property, { empty: undefined, isEmpty: true, build })];
  });
  const entries = () => fields.map(([key, { read }]) => [key, read()]);

  function locate(path) {
    const holders = fields.filter(([key]) => `${path}.`.startsWith(`${key}.`));
    const [key, inner] = holders.sort(([a], [b]) => b.length - a.length)[0] ?? [];
    if (inner) return inner.locate(path.slice(key.length + 1));
    // In a union, Pydantic puts the name of the member before that of its field.
    return parent && path.includes(".") ? locate(path.slice(path.indexOf(".") + 1)) : null;
  }

  return {
    element: h(
      "div.fields",
      fields.map(([, { element }]) => element),
    ),
    read: () => Object.fromEntries(entries().filter(([, item]) => item !== undefined)),
    locate,
  };
}

/** A control for JSON. A path into it is put into words, since it has no fields to mark. */
export function jsonField(value, name, parent = name) {
  const { element, read } = jsonControl(value, name);
  function locate(path) {
    let [inner, words] = [read(), parent];
    for (const step of path ? path.split(".") : []) {
      const isItem = Array.isArray(inner) && /^\d+$/.test(step);
      if (!isItem && typeOf(inner) !== "object") break;
      words = isItem ? itemName(words, Number(step)) : fieldName(words, labelText(step));
      inner = own(inner, step);
    }
    return { name: words, element };
  }
  return { element, read, locate };
}

function field(place, schema, value) {
  const variants = schema.variants();
  if (variants) return unionField(place, schema, variants, value);
  const { name } = place;
  const row = (control) => labelled(place, schema, control);
  if (!fits(schema, value)) return row(jsonField(value, name));
  if (schema.choices) return row(choiceControl(value, schema.choices));
  const type = typeOf(value);
  if (type === "string") return row(textControl(value));
  if (type === "number") return row(numberControl(value, name, schema));
  if (type === "boolean") return row(booleanControl(value));
  if (type === "array" && schema.items())
    return group(place, schema, listFields(place, schema, value));
  if (type === "object" && schema.properties())
    return group(place, schema, objectFields(schema, value, name));
  return row(jsonField(value, name));
}

function unionField(place, schema, variants, value) {
  const others = variants.filter(({ type }) => type !== "null");
  const takesText = others.some(({ type, choices }) => type === "string" && !choices);
  function build() {
    const start = value ?? blank(others[0]);
    const fitting = others.length === 1 ? others : others.filter((each) => fits(each, start));
    const chosen = fitting.length === 1 ? fitting[0] : ANYTHING;
    return field(place, { ...chosen, description: schema.description, takesText }, start);
  }
  if (others.length === variants.length) return build();
  return optional(place, schema, { empty: null, isEmpty: value === null, build });
}

/** A field that can be switched off, and then reads as `empty`. */
function optional({ label, name }, schema, { empty, isEmpty, build }) {
  const text = empty === null ? "No value" : "Leave out";
  const off = h("input", {
    type: "checkbox",
    checked: isEmpty,
    "aria-label": `${text} for ${label}`,
  });
  const stub = h("div.field", h("div.name", h("span", label), hint(schema)));
  const slot = h("div");
  let inner;
  const show = () => fill(slot, off.checked ? stub : (inner ??= build()).element);
  off.addEventListener("input", show);
  show();
  return {
    element: h("div.optional", slot, h("label.check", off, text)),
    read: () => (off.checked ? empty : inner.read()),
    locate: (path) => (off.checked ? { name, element: off } : inner.locate(path)),
  };
}

function listFields({ label, name }, schema, values) {
  const items = new Set();
  const list = h("div.fields");
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  let added = 0;

  function append(value) {
    // An item keeps its number when others are removed, so its position may be another.
    const place = { label: itemName(label, added), name: itemName(name, added++) };
    const item = field(place, schema.items(), value);
    function remove() {
      items.delete(item);
      row.remove();
      adder.focus();
      changed();
    }
    const remover = button("quiet", "Remove", remove, { "aria-label": `Remove ${place.label}` });
    const row = h("div.item", item.element, remover);
    items.add(item);
    list.append(row);
    return row;
  }

  function add() {
    append(blank(schema.items())).querySelector("input, select, textarea, button").focus();
    changed();
  }

  function locate(path) {
    const [, position, rest] = path.match(/^(?:[^.]*\D\.)?(\d+)(?:\.|$)(.*)/s) ?? [];
    return [...items][position]?.locate(rest);
  }

  const adder = button("quiet", `Add to ${label}`, add);
  for (const value of values) append(value);
  const read = () => [...items].map((item) => item.read());
  return { element: h("div", list, adder), read, locate };
}

const hint = ({ description }) => description && h("small", { id: newId() }, description);

function labelled({ label, name }, schema, { element, read, caution, locate }) {
  const help = hint(schema);
  const described = [help, caution].filter(Boolean).map((note) => (note.id ||= newId()));
  if (described.length) element.setAttribute("aria-describedby", described.join(" "));
  const heading = h("div.name", labelFor(element, label), help);
  return {
    element: h("div.field", heading, h("div", element, caution)),
    read,
    locate: locate ?? (() => ({ name, element })),
  };
}

function group({ label, name }, schema, { element: fields, read, locate }) {
  const element = h("fieldset.group", { tabindex: "-1" }, h("legend", label), hint(schema), fields);
  return { element, read, locate: (path) => locate(path) ?? { name, element } };
}
