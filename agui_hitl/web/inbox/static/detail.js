// One request in full. It is bound to that request for life, so its buttons can decide no other.

import { leavesDoubt, revoke } from "./actions.js";
import { InputError } from "./controls.js";
import { conversationView } from "./conversation.js";
import { announce, fill, h, notice } from "./dom.js";
import { editedForm, formFor } from "./forms.js";
import { numberOf, same } from "./json.js";
import { Management } from "./manage.js";
import { markMistakes } from "./mistakes.js";
import { isKeyed } from "./status.js";
import { byline, references, story, verdictWords } from "./story.js";
import { prose } from "./text.js";

const DOUBT =
  "It is not known whether what you sent went through. " +
  "If it did, this page will show it. It is safe to send it again.";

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
  /** The actions that were sent, and have been neither refused nor seen to go through. */
  #unconfirmed = new Set();
  #unmark;
  /** Views that a person may have unfolded, which news should leave as they are. */
  #views = new Map();
  #me;
  #records;
  #title = h("h2", { tabindex: "-1" });
  #byline = h("p.byline");
  #story = h("div");
  #fields = h("fieldset", { oninput: () => (this.hasDraft = true) });
  #warning = h("div.warning", { role: "alert" });
  #problem = h("div", { role: "alert" });
  #doubt = notice("warn");
  #draftNote = h("section");
  #buttons = h("div.buttons");

  constructor(record, me, records) {
    this.#me = me;
    this.#records = records;
    this.#seen = record;
    this.#management = new Management(me, (prepare) => this.#submit(prepare));
    const footer = h("div.footer", this.#warning, this.#problem, this.#buttons);
    this.element = h(
      "article",
      h("header", this.#title, this.#byline),
      h("div.card", this.#story, this.#fields, footer, this.#management.element),
      h("div.context", !isKeyed(record) && conversationView(record), references(record)),
    );
    this.update(record);
  }

  focus() {
    this.#title.focus();
  }

  update(record) {
    const earlier = this.#record;
    if (record === earlier) return;
    const focused = this.element.contains(document.activeElement) && document.activeElement;
    this.#record = record;
    if (earlier && record.status !== earlier.status) announce(verdictWords(record));
    if (earlier?.remember && !record.remember) announce("The grant has been revoked.");
    fill(this.#title, prose(record.description));
    fill(this.#byline, byline(record));
    const onRevoke = () => this.#submit(() => revoke(record));
    fill(this.#story, story(record, this.#me, onRevoke, this.#keep));
    const isDraftSpent = this.#settle();
    const isEdited = earlier && revision(record) !== revision(earlier);
    if (isDraftSpent || isEdited || this.#formNow() !== this.#form) this.#showForm();
    this.#updateForm?.(record);
    this.#management.update(record);
    if (!focused) return;
    focused.focus({ preventScroll: true });
    this.#keepFocus();
  }

  #keep = (name, data, build) => {
    if (!same(this.#views.get(name)?.data, data)) this.#views.set(name, { data, view: build() });
    return this.#views.get(name).view;
  };

  /** Looks in the record for what was sent. Gives true if that has used up the draft. */
  #settle() {
    const arrived = [...this.#unconfirmed].filter((each) => each.showsIn(this.#record, this.#me));
    for (const action of arrived) this.#unconfirmed.delete(action);
    const isDecision = arrived.some((action) => !action.keepsDraft);
    if (arrived.length) this.#doubt.remove();
    if (isDecision) [this.#seen, this.hasDraft] = [this.#record, false];
    return isDecision;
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
        submit: (prepare) => this.#submit(prepare),
      }) ?? {};
    this.#updateForm = update;
    update?.(this.#record);
    fill(this.#warning, warning);
    fill(this.#buttons, buttons);
    // If someone else got there first, what was typed stays on screen.
    const { canDecide, hasVoted, canResolve } = this.#record;
    const isOvertaken = form === editedForm || !(canDecide || hasVoted || canResolve);
    if (isOvertaken) this.#doubt.remove();
    this.#fields.disabled = this.hasDraft && isOvertaken;
    if (this.#fields.disabled) {
      this.#fields.prepend(this.#draftNote);
      this.#explainDraft();
    } else {
      this.hasDraft = false;
      fill(this.#fields, body);
    }
  }

  #explainDraft() {
    const text = this.#unconfirmed.size
      ? "The request changed before you got an answer. It now stands as shown, and your draft " +
        "is kept below."
      : "Your draft below was not applied.";
    fill(this.#draftNote, notice("warn", text));
  }

  #review() {
    [this.#seen, this.hasDraft] = [this.#record, false];
    this.#unconfirmed.clear();
    fill(this.#problem);
    this.#showForm();
    this.focus();
  }

  /** Sends the action that `prepare` gives. Gives true if the service took it. */
  async #submit(prepare) {
    if (this.#isSending) return false;
    this.#isSending = true;
    this.#buttons.ariaBusy = "true";
    const isTaken = await this.#attempt(() => this.#send(prepare()));
    this.#isSending = false;
    this.#buttons.ariaBusy = null;
    return isTaken;
  }

  async #send(action) {
    this.#unconfirmed.add(action);
    try {
      await this.#records.fetch(this.#record.id, action.send);
    } catch (error) {
      if (!leavesDoubt(error)) {
        this.#unconfirmed.delete(action);
        this.#explainDraft();
        throw error;
      }
      await this.#refresh();
      if (this.#unconfirmed.has(action)) throw error;
    }
    this.update(this.#records.get(this.#record.id) ?? this.#record);
    // Later news may have hidden the action, but the reply says that it was taken.
    if (!this.#unconfirmed.delete(action) || action.keepsDraft) return;
    this.hasDraft = false;
    this.#showForm();
    this.#keepFocus();
  }

  async #refresh() {
    const { id } = this.#record;
    // If this fails too, the stream brings the same news.
    await this.#records.fetch(id).catch(() => {});
    this.update(this.#records.get(id) ?? this.#record);
  }

  async #attempt(act) {
    fill(this.#problem);
    this.#unmark?.();
    try {
      await act();
      return true;
    } catch (error) {
      this.#showProblem(error);
      if (error.status === 409 || error.status === 403) await this.#refresh();
      return false;
    }
  }

  #showProblem(error) {
    const mistakes = error instanceof InputError ? [error] : error.errors;
    if (mistakes) {
      const lines = mistakes.map(({ message }) => message).join("\n");
      fill(this.#problem, notice("bad", prose(lines)));
      this.#unmark = markMistakes(mistakes);
      return;
    }
    if (!leavesDoubt(error)) fill(this.#problem, notice("bad", prose(explain(error))));
    // A coded error is the service's own, and says what is wrong.
    else if (error.code) fill(this.#problem, fill(this.#doubt, prose(error.message), " ", DOUBT));
    else fill(this.#problem, fill(this.#doubt, "The service did not answer. ", DOUBT));
    this.#problem.scrollIntoView({ block: "nearest" });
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
