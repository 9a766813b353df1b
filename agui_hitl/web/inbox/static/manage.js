// Reassigning and cancelling a waiting call. Each takes two steps, so a stray click does neither.

import { cancel, namedIn, reassign } from "./actions.js";
import { InputError, textControl } from "./controls.js";
import { button, fill, h } from "./dom.js";
import { action, canWithdraw, row } from "./forms.js";
import { same } from "./json.js";
import { readersOf, reasonField } from "./readers.js";
import { peopleOf } from "./signatures.js";
import { escapeHidden } from "./text.js";

export class Management {
  element = h("div.management");
  #offer;
  #record;
  #me;
  #submit;

  constructor(me, submit) {
    this.#me = me;
    this.#submit = submit;
  }

  /** An open form stays, unless the approvers that it was opened for have changed. */
  update(record) {
    this.#record = record;
    const offer = {
      // Without auth there is one user, and so nobody else to name.
      reassign: this.#me.auth && record.canReassign && namedIn(record),
      cancel: record.canCancel && !canWithdraw(record, this.#me),
    };
    if (same(offer, this.#offer)) return;
    this.#offer = offer;
    this.#close();
  }

  #close() {
    fill(
      this.element,
      this.#offer.reassign && button("quiet", "Reassign…", () => this.#open(reassignForm)),
      this.#offer.cancel && button("quiet", "Cancel the call…", () => this.#open(cancelForm)),
    );
  }

  #open(form) {
    const { title, fields, tone, request } = form(this.#record);
    const back = () => {
      this.#close();
      this.element.querySelector("button")?.focus();
    };
    const send = async () => (await this.#submit(request)) && this.#close();
    const buttons = h("div.buttons", action("plain", "Back", back), action(tone, title, send));
    fill(this.element, h("section.fields", h("h3", title), fields, buttons));
    this.element.querySelector("select, textarea").focus();
  }
}

function reassignForm(record) {
  const rules = namedIn(record);
  const options = rules.map((rule) => h("option", escapeHidden(peopleOf(rule))));
  const which = h("select", { onchange: showNames }, options);
  const names = h("div.fields");
  const reason = reasonField("Why reassign", readersOf(record).reassignment);
  let roles, users;

  function showNames() {
    const rule = rules[which.selectedIndex];
    [roles, users] = [rule.roles, rule.users].map(namesControl);
    fill(names, row("Roles", roles.element), row("Users", users.element));
  }

  function request() {
    const named = { roles: roles.read(), users: users.read() };
    if (named.roles.length + named.users.length === 0) {
      throw new InputError(roles.element, "Name at least one role or user.");
    }
    return reassign(record, { ...named, rule: which.selectedIndex, reason: reason.read() });
  }

  showNames();
  const hint = h("small.indented", "One name on each line. They replace the present approvers.");
  const fields = [rules.length > 1 && row("Rule", which), names, hint, reason.element];
  return { title: "Reassign", tone: "primary", fields, request };
}

/** One name on each line, since a name may hold spaces and commas. */
function namesControl(names) {
  const { element, read } = textControl(names.join("\n"), { isMultiline: true });
  const lines = () => read().split("\n");
  return { element, read: () => lines().flatMap((line) => line.trim() || []) };
}

function cancelForm(record) {
  const reason = reasonField("Why cancel", readersOf(record).outcome);
  return {
    title: "Cancel the call",
    tone: "danger",
    fields: reason.element,
    request: () => cancel(record, reason.read()),
  };
}
