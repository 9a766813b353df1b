// One request in full. It is bound to that request for life, so its buttons can decide no other.

import { api } from "./api.js";
import { InputError } from "./controls.js";
import { conversationView } from "./conversation.js";
import { announce, fill, h, notice, section } from "./dom.js";
import { action, argumentsView, editedForm, formFor } from "./forms.js";
import { numberOf } from "./json.js";
import { Management } from "./manage.js";
import { linkTo } from "./queue.js";
import { signaturesView, standingView } from "./signatures.js";
import { decider, decisionBadge, decisionText, outcomeBadge, waitingBadges } from "./status.js";
import { literal, prose } from "./text.js";
import { countdown, moment } from "./time.js";
import { changesView, previewView } from "./values.js";

export class Detail {
  /** Whether it holds typing that has not been sent. */
  hasDraft = false;
  #record;
  /** The record whose arguments the person knows of. Only those can be approved. */
  #seen;
  #form = null;
  #updateForm;
  #management;
  #isSending = false;
  #mayHaveArrived = false;
  #me;
  #records;
  #title = h("h2", { tabindex: "-1" });
  #byline = h("p.byline");
  #story = h("div");
  #fields = h("fieldset", { oninput: () => (this.hasDraft = true) });
  #warning = h("div.warning", { role: "alert" });
  #problem = h("div", { role: "alert" });
  #buttons = h("div.buttons");

  constructor(record, me, records) {
    this.#me = me;
    this.#records = records;
    this.#seen = record;
    this.#management = new Management(me, (request) => this.#submit(request));
    const footer = h("div.footer", this.#warning, this.#problem, this.#buttons);
    this.element = h(
      "article",
      h("header", this.#title, this.#byline),
      h("div.card", this.#story, this.#fields, footer, this.#management.element),
      h("div.context", conversationView(record), references(record)),
    );
    this.update(record);
  }

  focus() {
    this.#title.focus();
  }

  update(record) {
    if (record === this.#record) return;
    const hadFocus = this.element.contains(document.activeElement);
    if (this.#record && record.status !== this.#record.status) announce(verdictWords(record));
    // A request whose reply was lost may have worked after all.
    if (this.#mayHaveArrived) fill(this.#problem);
    const isEdited = this.#record && revision(record) !== revision(this.#record);
    if (this.#isOwnEdit(record)) [this.#seen, this.hasDraft] = [record, false];
    this.#record = record;
    fill(this.#title, prose(record.description));
    fill(this.#byline, byline(record));
    fill(
      this.#story,
      story(record, this.#me, () => this.#submit(() => api.revoke(record.id))),
    );
    if (isEdited || this.#formNow() !== this.#form) this.#showForm();
    this.#updateForm?.(record);
    this.#management.update(record);
    if (hadFocus) this.#keepFocus();
  }

  #isOwnEdit(record) {
    const isNext = revision(record) === revision(this.#seen) + 1;
    return isNext && this.#mayHaveArrived && record.editedBy === this.#me.id;
  }

  #keepFocus() {
    const focused = document.activeElement;
    if (!this.element.contains(focused) || focused.matches(":disabled, [hidden]")) this.focus();
  }

  #formNow() {
    const isUnseen = revision(this.#record) !== revision(this.#seen);
    return isUnseen && this.#record.status === "pending" ? editedForm : formFor(this.#record);
  }

  #showForm() {
    const form = (this.#form = this.#formNow());
    const { body, warning, buttons, update } =
      form?.(this.#record, {
        me: this.#me,
        seen: this.#seen,
        review: () => this.#review(),
        attempt: (act) => this.#attempt(act),
        submit: (request) => this.#decide(request),
      }) ?? {};
    this.#updateForm = update;
    update?.(this.#record);
    fill(this.#warning, warning);
    fill(this.#buttons, buttons);
    // If someone else got there first, what was typed stays on screen.
    const { outcome, decidedBy, canDecide, hasVoted, canResolve } = this.#record;
    const wasApplied = this.#mayHaveArrived && (outcome?.resolvedBy ?? decidedBy) === this.#me.id;
    const isOvertaken = form === editedForm || !(canDecide || hasVoted || canResolve);
    const wasKept = this.#fields.disabled;
    this.#fields.disabled = this.hasDraft && isOvertaken && !wasApplied;
    if (!this.#fields.disabled) {
      this.hasDraft = false;
      fill(this.#fields, body);
    } else if (!wasKept) {
      this.#fields.prepend(h("section", notice("warn", "Your draft below was not applied.")));
    }
  }

  #review() {
    [this.#seen, this.hasDraft] = [this.#record, false];
    fill(this.#problem);
    this.#showForm();
    this.focus();
  }

  /** A yes can leave the call waiting, and the form then starts afresh. */
  async #decide(request) {
    if (!(await this.#submit(request)) || !this.hasDraft) return;
    this.hasDraft = false;
    this.#showForm();
    this.#keepFocus();
  }

  /** Gives true if the service took the request. */
  async #submit(request) {
    if (this.#isSending) return false;
    const { id } = this.#record;
    this.#isSending = this.#mayHaveArrived = true;
    this.#buttons.ariaBusy = "true";
    const isTaken = await this.#attempt(() => this.#records.fetch(id, request));
    if (isTaken) {
      this.update(this.#records.get(id) ?? this.#record);
      this.#mayHaveArrived = false;
    }
    this.#isSending = false;
    this.#buttons.ariaBusy = null;
    return isTaken;
  }

  async #attempt(act) {
    fill(this.#problem);
    this.element.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    try {
      await act();
      return true;
    } catch (error) {
      if (error.status !== 0) this.#mayHaveArrived = false;
      fill(this.#problem, notice("bad", prose(explain(error))));
      this.#problem.scrollIntoView({ block: "nearest" });
      if (error instanceof InputError) {
        error.element.ariaInvalid = "true";
        error.element.focus();
      } else if (error.status === 409 || error.status === 403) {
        // If this fails too, the stream brings the same news.
        await this.#records.fetch(this.#record.id).catch(() => {});
      }
      return false;
    }
  }
}

const revision = (record) => numberOf(record.revision);

function explain({ status, message, code }) {
  if (code === "arguments_changed") return "Your yes was not applied, because of this edit.";
  if (status === 404) return "This request is gone, or it is no longer meant for you.";
  if (status === 409) return `Your decision was not applied. ${message}`;
  if (status === 422) return `Not accepted: ${message.replace(/^editedArgs: /, "")}`;
  return message;
}

function byline(record) {
  const isPending = record.status === "pending";
  return [
    decisionBadge(record),
    waitingBadges(record),
    h("span", "Requested by ", h("strong", prose(record.requestedBy))),
    moment(record.requestedAt),
    isPending && record.expiresAt && countdown(record.expiresAt),
  ];
}

function story(record, me, revoke) {
  const isPending = record.status === "pending";
  return [
    record.decidedAt && verdict(record, revoke),
    outcome(record),
    standingView(record, me),
    isPending && record.problem && notice("bad", prose(record.problem)),
    record.why && section("Why it needs approval", h("p", prose(record.why))),
    signaturesView(record),
    record.preview && section("Preview", previewView(record.preview)),
    edits(record),
    !isPending && argumentsView(record),
  ];
}

function edits({ status, args, originalArgs, editedBy }) {
  if (!originalArgs) return null;
  const isApproved = status === "approved";
  const changes = changesView(originalArgs, args, isApproved ? "Approved" : "Edited");
  const editor = editedBy && h("p", "Last edited by ", h("strong", prose(editedBy)));
  const title = isApproved ? "Changed before approval" : "Changes";
  return (changes || editor) && section(title, editor, changes);
}

function verdictWords(record) {
  if (record.status === "expired") return "Nobody decided in time, so it was denied";
  return [decisionText(record), decider(record)];
}

function verdict(record, revoke) {
  const grant = [
    h("code", record.toolName),
    " runs without asking for the rest of this conversation.",
  ];
  return section(
    "Decision",
    h("p.spread", h("strong", verdictWords(record)), moment(record.decidedAt)),
    record.grantId &&
      h(
        "p",
        h("a", { href: linkTo("decided", record.grantId) }, "See the approval that granted it"),
      ),
    record.reason && h("blockquote", prose(record.reason)),
    record.status === "answered" && h("blockquote", literal(record.outcome.result)),
    record.remember &&
      h("p.notice.plain.spread", h("span", grant), action("danger", "Revoke", revoke)),
  );
}

function outcome(record) {
  const badge = outcomeBadge(record);
  if (!badge) return null;
  const { status, result, resolvedBy } = record.outcome;
  const needsOperator = status === "unknown" && !record.canResolve;
  return h(
    "section",
    h("div.heading", h("h3", "Outcome"), badge),
    result && h("pre.box", prose(result)),
    resolvedBy && h("small", "Recorded by ", prose(resolvedBy)),
    needsOperator && h("small", "An operator can record what really happened."),
  );
}

function references(record) {
  const pairs = { Tool: record.toolName, Request: record.id, Thread: record.threadId };
  if (record.tenant) pairs.Tenant = record.tenant;
  const pair = ([name, text]) => [h("dt", name), h("dd", h("code", literal(text)))];
  return section("Reference", h("dl.references", Object.entries(pairs).map(pair)));
}
