// Elements are built from nodes and strings, never from markup, so text stays text.

export const byId = (id) => document.getElementById(id);

/** `h("p.muted", {title}, ...children)`. Attributes are optional; `onclick` and the like listen. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces the children. Lists are flattened, and a false or missing child is left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

let ids = 0;
export const newId = () => `field-${++ids}`;

export function labelFor(control, ...text) {
  control.id ||= newId();
  return h("label", { for: control.id }, text);
}

export const button = (style, text, onclick, attributes) =>
  h(`button.${style}`, { type: "button", onclick, ...attributes }, text);

export const notice = (tone, ...text) => h(`p.notice.${tone}`, text);

export const section = (title, ...children) => h("section", h("h3", title), children);

/** Sets the text only if it differs, since a screen reader may read out each change. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/** Opens a dialog, with the focus on its title. It leaves the page when it is closed. */
export function modal(style, title, ...children) {
  const heading = h("h2", { id: newId(), tabindex: "-1", autofocus: true }, title);
  const close = button("quiet", "✕", () => dialog.close(), { "aria-label": "Close the dialog" });
  const attributes = { "aria-labelledby": heading.id, onclose: () => dialog.remove() };
  const dialog = h(`dialog.${style}`, attributes, h("div.top", heading, close), children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Tells a screen reader, without moving the focus. */
export const announce = (...text) => fill(byId("announcer"), text);
