// Keyboard shortcuts. None decides anything: the most that one does is to focus a button.

import { button, byId, h, modal } from "./dom.js";

const OFF = "agui-hitl shortcuts off";
/** Letters that come this soon after a key which means nothing here are somebody's sentence. */
const TYPING_MS = 1000;
/** Approve is reached only after a pause, so that no word such as "java" leads there. */
const PAUSE_MS = 600;
const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])";

const KEYS = {
  j: ["next", "Open the next request"],
  k: ["previous", "Open the previous request"],
  "/": ["search", "Search"],
  x: ["select", "Select the request, or unselect it"],
  v: ["review", "Review the selected requests"],
  a: ["approve", "Go to Approve. Enter then presses it."],
  r: ["reject", "Go to Reject. Enter then presses it."],
  e: ["edit", "Go to the arguments, to edit them"],
  u: ["list", "Go back to the list"],
  "?": ["help", "Show this list"],
};

/**
 * `actions` has a function for the names in `KEYS` that are not a button of the open request, and
 * `request`, which focuses that request.
 */
export function listenForKeys(actions) {
  let strayAt = -Infinity;
  let pressedAt = -Infinity;
  /** The button that a shortcut has focused. */
  let aimedAt = null;

  function aim(name) {
    aimedAt = byId("detail").querySelector(`[data-action="${name}"]:not([hidden])`);
    aimedAt?.focus();
  }

  byId("show-keys").addEventListener("click", showHelp);
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    // Some keyboards type "/" or "?" with AltGr, which Windows reports as Ctrl and Alt.
    const isChord = (ctrlKey || metaKey || altKey) && !event.getModifierState("AltGraph");
    if (key === "Tab") aimedAt = null;
    if (key?.length !== 1 || isChord || target.matches(FIELDS) || !isListening()) return;
    if (target === aimedAt) {
      // Someone who types "a bit late" at no field must not press Approve with the space.
      event.preventDefault();
      actions.request();
    }
    const isHasty = event.timeStamp - pressedAt < PAUSE_MS;
    [aimedAt, pressedAt] = [null, event.timeStamp];
    if (!Object.hasOwn(KEYS, key) || event.timeStamp - strayAt < TYPING_MS) {
      if (key !== " " || event.defaultPrevented) strayAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    const [name] = KEYS[key];
    if (event.repeat && !["next", "previous"].includes(name)) return;
    if (isHasty && name === "approve") return;
    if (name === "help") showHelp();
    else if (name in actions) actions[name]();
    else aim(name);
  });
}

const isListening = () =>
  !localStorage.getItem(OFF) && !byId("inbox").hidden && !document.querySelector("dialog[open]");

function showHelp() {
  const onchange = ({ target }) =>
    target.checked ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "true");
  const isOn = h("input", { type: "checkbox", checked: !localStorage.getItem(OFF), onchange });
  const pair = ([key, [, text]]) => [h("dt", h("kbd", key)), h("dd", text)];
  const dialog = modal(
    "keys",
    "Keyboard shortcuts",
    h("dl", Object.entries(KEYS).map(pair)),
    h(
      "div.decisions",
      h("label.include", isOn, "Use these shortcuts"),
      button("plain", "Close", () => dialog.close()),
    ),
  );
}
