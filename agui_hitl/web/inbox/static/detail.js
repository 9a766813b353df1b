// One request in full. It is bound to that request for life, so its buttons can decide no other.

import { api } from "./api.js";
import { InputError } from "./controls.js";
import { conversationView } from "./conversation.js";
import { announce, fill, h, notice, section } from "./dom.js";
import { action, argumentsView, formFor } from "./forms.js";
import { linkTo } from "./queue.js";
import { decider, decisionBadge, decisionText, outcomeBadge } from "./status.js";
import { literal, prose } from "./text.js";
import { countdown, moment } from "./time.js";
import { changesView, previewView } from "./values.js";

export class Detail {
  /** Whether it holds typing that has not been sent. */
  hasDraft = false;
  #record;
  #form = null;
  #isSending = false;
  #mayHaveArrived = false;
  #me;
  #records;
  #title = h("h2", { tabindex: "-1" });
  #byline = h("p.byline");
  #story = h("div");
  #fields = h("fieldset", { oninput: () => (this.hasDraft = true) });
  #problem = h("div", { role: "alert" });
  #buttons = h("div.buttons");

  constructor(record, me, records) {
    this.#me = me;
    this.#records = records;
    const footer = h("div.footer", this.#problem, this.#buttons);
    this.element = h(
      "article",
      h("header", this.#title, this.#byline),
      h("div.card", this.#story, this.#fields, footer),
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
    this.#record = record;
    fill(this.#title, prose(record.description));
    fill(this.#byline, byline(record));
    fill(
      this.#story,
      story(record, () => this.#submit(() => api.revoke(record.id))),
    );
    const form = formFor(record);
    if (form !== this.#form) this.#showForm(form);
    const focused = document.activeElement;
    if (hadFocus && (!this.element.contains(focused) || focused.matches(":disabled"))) this.focus();
  }

  #showForm(form) {
    this.#form = form;
    const { body, buttons } =
      form?.(this.#record, {
        me: this.#me,
        attempt: (act) => this.#attempt(act),
        submit: (request) => this.#submit(request),
      }) ?? {};
    fill(this.#buttons, buttons);
    // If someone else got there first, what was typed stays on screen.
    const { outcome, decidedBy } = this.#record;
    const wasApplied = this.#mayHaveArrived && (outcome?.resolvedBy ?? decidedBy) === this.#me.id;
    this.#fields.disabled = this.hasDraft && !form && !wasApplied;
    if (this.#fields.disabled) {
      this.#fields.prepend(h("section", notice("warn", "Your draft below was not applied.")));
    } else {
      this.hasDraft = false;
      fill(this.#fields, body);
    }
  }

  async #submit(request) {
    if (this.#isSending) return;
    this.#isSending = this.#mayHaveArrived = true;
    this.#buttons.ariaBusy = "true";
    await this.#attempt(async () => this.#records.put(await request()));
    this.#isSending = false;
    this.#buttons.ariaBusy = null;
  }

  async #attempt(act) {
    fill(this.#problem);
    this.#fields.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    try {
      await act();
    } catch (error) {
      if (error.status !== 0) this.#mayHaveArrived = false;
      fill(this.#problem, notice("bad", prose(explain(error))));
      if (error instanceof InputError) {
        error.element.ariaInvalid = "true";
        error.element.focus();
      } else if (error.status === 409) {
        // If this fails too, the stream brings the same news.
        await api.get(this.#record.id).then(
          (record) => this.#records.put(record),
          () => {},
        );
      }
    }
  }
}

function explain({ status, message }) {
  if (status === 409) return `Your decision was not applied. ${message}`;
  if (status === 422) return `Not accepted: ${message.replace(/^editedArgs: /, "")}`;
  return message;
}

function byline(record) {
  const isPending = record.status === "pending";
  return [
    decisionBadge(record),
    h("span", "Requested by ", h("strong", prose(record.requestedBy))),
    moment(record.requestedAt),
    isPending && record.expiresAt && countdown(record.expiresAt),
  ];
}

function story(record, revoke) {
  const isPending = record.status === "pending";
  const edits = record.originalArgs && changesView(record.originalArgs, record.args, "Approved");
  return [
    record.decidedAt && verdict(record, revoke),
    outcome(record),
    isPending && record.problem && notice("bad", prose(record.problem)),
    record.why && section("Why it needs approval", h("p", prose(record.why))),
    record.preview && section("Preview", previewView(record.preview)),
    edits && section("Changed before approval", edits),
    !isPending && argumentsView(record),
  ];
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
  const pair = ([name, text]) => [h("dt", name), h("dd", h("code", literal(text)))];
  return section("Reference", h("dl.references", Object.entries(pairs).map(pair)));
}
