// A call's arguments, to edit as a form or as JSON, with what has been changed set out below.

import { InputError } from "./controls.js";
import { button, fill, h, notice } from "./dom.js";
import { jsonField, objectFields } from "./fields.js";
import { same, typeOf } from "./json.js";
import { blame } from "./refusals.js";
import { withDefinitions } from "./schema.js";
import { changesView } from "./values.js";

/**
 * `edits()` gives the arguments if they were changed. `blame(error)` throws the service's error
 * again, as the mistakes in single fields if it names any. `attempt` shows what a function throws.
 */
export function argumentsEditor(record, attempt) {
  const schema = withDefinitions(record.parameters);
  let editor = objectFields(schema, record.args);
  let isJson = false;
  const slot = h("div", { oninput: showChanges }, editor.element);
  const changes = h("div.changes");
  const switcher = button("quiet", "Edit as JSON", () => attempt(switchEditor), {
    "data-action": "edit",
  });

  function read() {
    const args = editor.read();
    if (typeOf(args) === "object") return args;
    throw new InputError(editor.element, "Arguments: enter a JSON object, in braces.");
  }

  function switchEditor() {
    const args = read();
    isJson = !isJson;
    editor = isJson ? jsonField(args, "Arguments", "") : objectFields(schema, args);
    if (isJson) editor.element.ariaLabel = "Arguments as JSON";
    switcher.textContent = isJson ? "Edit as a form" : "Edit as JSON";
    fill(slot, editor.element);
  }

  function showChanges() {
    try {
      const before = record.editedBy ? "Now" : "Proposed";
      const table = changesView(record.args, read(), "Your change", before);
      const note =
        "Your version is judged afresh, and may need other approvers. Earlier signatures do not " +
        "count for it. The title and any preview do not show your change.";
      fill(changes, table && [table, h("small", note)]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      fill(changes, notice("warn", error.message));
    }
  }

  function edits() {
    const args = read();
    return same(args, record.args) ? undefined : args;
  }

  const heading = h("div.heading", h("h3", "Arguments"), switcher);
  const element = h("section", heading, slot, changes);
  return { element, edits, blame: (error) => blame(error, editor.locate) };
}
