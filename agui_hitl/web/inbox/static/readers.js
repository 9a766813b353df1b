// The fields in which a person writes to others. Each says who will read it.

import { InputError, textArea } from "./controls.js";
import { h, labelFor, newId } from "./dom.js";
import { REASONS } from "./reasons.js";
import { isKeyed } from "./status.js";

/** The service would cut a longer reason short. */
const REASON_CHARS = 2000;
const TRAIL = "It is kept in the audit trail.";

export function readersOf(record) {
  const asker = isKeyed(record) ? "program that made the call" : "requester";
  const people = `${asker}, the approvers and the operators can read it`;
  const reassignment = `The ${people} in the audit trail.`;
  if (isKeyed(record)) {
    const outcome = `The ${people}. ${TRAIL}`;
    return { reassignment, outcome, decision: outcome };
  }
  return {
    reassignment,
    outcome: `The agent, the ${people}. ${TRAIL}`,
    decision: `The ${people}, and so can the agent if you reject. ${TRAIL}`,
  };
}

export const row = (name, control, ...below) =>
  h("div.field", h("div.name", labelFor(control, name)), h("div", control, below));

function writing(name, readers, attributes) {
  const hint = h("small.hint", { id: newId() }, readers);
  const input = textArea("", { ...attributes, "aria-describedby": hint.id });
  return { input, element: row(name, input, hint) };
}

export function requiredText(name, readers, placeholder) {
  const { input, element } = writing(name, readers, { placeholder, required: true });
  function read() {
    if (input.value.trim()) return input.value.trim();
    throw new InputError(input, `${name}: write something first.`);
  }
  return { element, read };
}

export function reasonField(name, readers) {
  const { input, element } = writing(name, readers, { placeholder: "Optional" });
  function read() {
    const text = input.value.trim();
    if ([...text].length <= REASON_CHARS) return text || undefined;
    throw new InputError(input, `${name}: write at most ${REASON_CHARS} characters.`);
  }
  return { input, element, read };
}

/** A menu that writes a common reason into `input`, and keeps what was typed there. */
export function presetsFor(input) {
  const options = REASONS.map((reason) => h("option", reason));
  const menu = h("select", { oninput: choose }, h("option", { value: "" }, "None"), options);
  let chosen = "";
  function choose() {
    const typed = input.value.replace(chosen, "").trim();
    chosen = menu.value;
    input.value = `${chosen} ${typed}`.trim();
    input.dispatchEvent(new Event("input"));
  }
  input.addEventListener("input", () => {
    if (!input.value.includes(chosen)) menu.value = chosen = "";
  });
  /** A reason for rejecting on an approved call would mislead whoever reads the trail. */
  function refuseOnYes() {
    if (!chosen) return;
    throw new InputError(input, "Reason: this is a reason to reject. Remove it to approve.");
  }
  return { element: row("Common reasons to reject", menu), refuseOnYes };
}
