// What a person can do with a request. These are not <form>s, so Enter in a field sends nothing.

import * as actions from "./actions.js";
import { InputError } from "./controls.js";
import { button, h, newId, notice, section } from "./dom.js";
import { argumentsEditor } from "./editor.js";
import { objectFields } from "./fields.js";
import { presetsFor, readersOf, reasonField, requiredText } from "./readers.js";
import { blame } from "./refusals.js";
import { blank, withDefinitions } from "./schema.js";
import { literal, prose } from "./text.js";
import { changesView, valueView } from "./values.js";

export { row } from "./readers.js";

/**
 * The form that a request calls for, if any. Each gives `{body, buttons}`, and may give `update`
 * for news that leaves the arguments as they are.
 */
export function formFor(record) {
  if (record.canResolve) return outcomeForm;
  if (record.status !== "pending") return null;
  if (!record.canDecide && !record.hasVoted) return onlookerForm;
  return record.kind === "question" ? questionForm : approvalForm;
}

export const canWithdraw = (record, me) =>
  formFor(record) === onlookerForm && record.requestedBy === me.id;

export const argumentsView = (record) =>
  record.kind !== "question" && section("Arguments", valueView(record.args));

/**
 * The second click of a double click was aimed at whatever was on screen before.
 * Keyboard shortcuts find the button by its `name`.
 */
export const action = (style, text, act, name) =>
  button(style, text, (event) => event.detail > 1 || act(), { "data-action": name });

function approvalForm(record, { attempt, submit }) {
  const allows = (decision) => record.decisions.includes(decision);
  const isEditable = allows("edit") && Object.keys(record.parameters.properties ?? {}).length > 0;
  const editor = isEditable ? argumentsEditor(record, attempt) : null;
  const reason = reasonField("Reason", readersOf(record).decision);
  const presets = allows("reject") ? presetsFor(reason.input) : null;
  const remember = h("input", { type: "checkbox" });
  const grant = ["Allow ", h("code", record.toolName), " for the rest of this conversation"];
  const offer = h("label.check.indented", remember, h("span", grant));
  const reject = () => actions.reject(record, reason.read());
  const approveButton = action("primary", "Approve", () => submit(approve), "approve");
  let hasSigned;

  function approve() {
    const editedArgs = editor?.edits();
    if (hasSigned && !editedArgs) throw new Error("You have signed already. Change a value first.");
    presets?.refuseOnYes();
    const choices = { editedArgs, remember: remember.checked, reason: reason.read() };
    const yes = actions.approve(record, choices, hasSigned);
    return editedArgs ? { ...yes, send: () => yes.send().catch(editor.blame) } : yes;
  }

  function update({ canDecide, canRemember }) {
    remember.checked &&= canRemember;
    offer.hidden = !canRemember;
    hasSigned = !canDecide;
    approveButton.textContent = hasSigned ? "Sign my changes" : "Approve";
    approveButton.className = hasSigned ? "plain" : "primary";
    approveButton.hidden = hasSigned && !editor;
  }

  return {
    body: [
      editor?.element ?? argumentsView(record),
      h(
        "section.fields",
        !allows("approve") && notice("plain", "This call can be approved only with changes."),
        reason.element,
        presets?.element,
        record.canRemember && offer,
      ),
    ],
    buttons: [
      allows("reject") && action("danger", "Reject", () => submit(reject), "reject"),
      approveButton,
    ],
    update,
  };
}

/** Stands in for the form after someone's edit, so that a click on its way decides nothing. */
export function editedForm(record, { seen, review }) {
  const warning = [
    prose(record.editedBy),
    " edited this call while you had it open. Check the new arguments before you decide.",
  ];
  const changes = changesView(seen.args, record.args, "Now", "You saw");
  return {
    body: argumentsView(record),
    warning: [notice("warn", warning), changes],
    buttons: [action("plain", "Review the new arguments", review)],
  };
}

function questionForm(record, { submit }) {
  const answer = answerField(record);
  const decline = () => submit(() => actions.reject(record));

  function reply() {
    const act = actions.answer(record, answer.read());
    return { ...act, send: () => act.send().catch((error) => blame(error, answer.locate)) };
  }

  return {
    body: h("section.fields", answer.element),
    buttons: [
      record.decisions.includes("reject") && action("danger", "Decline", decline, "reject"),
      action("primary", "Send answer", () => submit(reply)),
    ],
  };
}

function answerField(record) {
  if (record.answerSchema) {
    const schema = withDefinitions(record.answerSchema);
    const { element, read, locate } = objectFields(schema, blank(schema));
    const readers = h("small", readersOf(record).outcome);
    return { element: [element, readers], read: () => JSON.stringify(read()), locate };
  }
  const options = (record.args.choices ?? []).map((choice) => [choice, literal(choice)]);
  return options.length
    ? oneOf("Answer", options)
    : requiredText("Answer", readersOf(record).outcome);
}

function onlookerForm(record, { me, submit }) {
  const withdraw = () => submit(() => actions.reject(record));
  return {
    body: argumentsView(record),
    buttons: [canWithdraw(record, me) && action("danger", "Withdraw request", withdraw)],
  };
}

function outcomeForm(record, { submit }) {
  const status = oneOf("What happened", [
    ["done", "It took effect"],
    ["failed", "It did not take effect"],
  ]);
  const result = requiredText("Result", readersOf(record).outcome, "What you found");
  const resolve = () => actions.resolve(record, { status: status.read(), result: result.read() });
  return {
    body: h("section.fields", status.element, result.element),
    buttons: [action("primary", "Record outcome", () => submit(resolve))],
  };
}

function oneOf(name, options) {
  const group = newId();
  const radios = options.map(() => h("input", { type: "radio", name: group }));
  const labels = options.map(([, text], index) => h("label.check.choice", radios[index], text));
  function read() {
    const chosen = radios.findIndex((radio) => radio.checked);
    if (chosen >= 0) return options[chosen][0];
    throw new InputError(radios[0], `${name}: choose one first.`);
  }
  return { element: h("fieldset.choices", h("legend", name), labels), read };
}
