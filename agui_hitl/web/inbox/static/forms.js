// What a person can do with a request. These are not <form>s, so Enter in a field sends nothing.

import { api } from "./api.js";
import { InputError, textArea } from "./controls.js";
import { button, h, labelFor, newId, notice, section } from "./dom.js";
import { argumentsEditor } from "./editor.js";
import { literal, prose } from "./text.js";
import { changesView, valueView } from "./values.js";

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

/** The second click of a double click was aimed at whatever was on screen before. */
export const action = (style, text, act, name) =>
  button(style, text, (event) => event.detail > 1 || act(), { "data-action": name });

function approvalForm(record, { attempt, submit }) {
  const allows = (decision) => record.decisions.includes(decision);
  const isEditable = allows("edit") && Object.keys(record.parameters.properties ?? {}).length > 0;
  const editor = isEditable ? argumentsEditor(record, attempt) : null;
  const reason = textArea("", { placeholder: "Optional. It goes in the audit trail." });
  const remember = h("input", { type: "checkbox" });
  const decide = (decision) =>
    api.decide(record.id, { ...decision, reason: reason.value.trim() || undefined });
  const approveButton = action("primary", "Approve", () => submit(approve), "approve");
  let hasSigned;

  function approve() {
    const editedArgs = editor?.edits();
    if (hasSigned && !editedArgs) throw new Error("You have signed already. Change a value first.");
    // The revision is that of the arguments in this form, whatever has arrived since.
    const { revision } = record;
    return decide({ approved: true, editedArgs, remember: remember.checked, revision });
  }

  function update({ canDecide }) {
    hasSigned = !canDecide;
    approveButton.textContent = hasSigned ? "Sign my changes" : "Approve";
    approveButton.className = hasSigned ? "plain" : "primary";
    approveButton.hidden = hasSigned && !editor;
  }

  const grant = ["Allow ", h("code", record.toolName), " for the rest of this conversation"];
  return {
    body: [
      editor?.element ?? argumentsView(record),
      h(
        "section.fields",
        !allows("approve") && notice("plain", "This call can be approved only with changes."),
        row("Reason", reason),
        record.canRemember && h("label.check.indented", remember, h("span", grant)),
      ),
    ],
    buttons: [
      allows("reject") &&
        action("danger", "Reject", () => submit(() => decide({ approved: false })), "reject"),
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
  const { choices } = record.args;
  const answer = choices?.length
    ? oneOf(
        "Answer",
        choices.map((choice) => [choice, literal(choice)]),
      )
    : requiredText("Answer");
  const decide = (decision) => submit(() => api.decide(record.id, decision()));
  return {
    body: h("section.fields", answer.element),
    buttons: [
      record.decisions.includes("reject") &&
        action("danger", "Decline", () => decide(() => ({ approved: false })), "reject"),
      action("primary", "Send answer", () => decide(() => ({ answer: answer.read() }))),
    ],
  };
}

function onlookerForm(record, { me, submit }) {
  const withdraw = () => submit(() => api.decide(record.id, { approved: false }));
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
  const result = requiredText("Result", "What you found. The agent reads this.");
  const resolve = () => api.resolve(record.id, { status: status.read(), result: result.read() });
  return {
    body: h("section.fields", status.element, result.element),
    buttons: [action("primary", "Record outcome", () => submit(resolve))],
  };
}

export const row = (name, control) =>
  h("div.field", h("div.name", labelFor(control, name)), control);

function requiredText(name, placeholder) {
  const input = textArea("", { placeholder, required: true });
  function read() {
    if (input.value.trim()) return input.value.trim();
    throw new InputError(input, `${name}: write something first.`);
  }
  return { element: row(name, input), read };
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
