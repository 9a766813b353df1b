// Deciding several requests together. The buttons come after the last argument of the last one.

import { credentials } from "./api.js";
import { Choice } from "./choice.js";
import { button, h, labelFor, modal, newId, say } from "./dom.js";
import { REASONS } from "./reasons.js";

const RESULTS = {
  approved: "approved",
  signed: "signed and waiting for others",
  rejected: "rejected",
  overtaken: "not decided here",
  changed: "edited and left out",
  unsure: "without a clear answer",
  failed: "failed",
  open: "not sent",
};

export class Review {
  #choices;
  #hasSent = false;
  #isSending = false;
  #mustStop = false;
  #dialog;
  #reason;
  #summary = h("p.summary", { role: "status", tabindex: "-1" });
  #reject = button("danger", "", (event) => this.#send(false, event));
  #approve = button("primary", "", (event) => this.#send(true, event));
  #close = button("plain", "", () => (this.#isSending ? this.#stop() : this.#dialog.close()));

  /** `context` has `me`, `records`, `namesAgent` and `hasDraft(id)`. */
  constructor(records, context, onClose) {
    const onChange = () => this.update();
    this.#choices = records.map((record) => new Choice(record, { ...context, onChange }));
    const presets = h(
      "datalist",
      { id: newId() },
      REASONS.map((value) => h("option", { value })),
    );
    const hint = h("small", { id: newId() }, "Optional, and the same for all. ", READERS);
    this.#reason = h("input", { list: presets.id, "aria-describedby": hint.id });
    this.#dialog = modal(
      "review",
      `Review ${records.length} ${records.length === 1 ? "request" : "requests"}`,
      h(
        "ol",
        this.#choices.map((choice) => choice.element),
      ),
      h("div.reason", labelFor(this.#reason, "Reason"), this.#reason, hint, presets),
      this.#summary,
      h("div.decisions", this.#close, this.#reject, this.#approve),
    );
    // The dialog would cover the form for signing in again.
    const leave = () => this.#dialog.close();
    credentials.addEventListener("refused", leave);
    this.#dialog.addEventListener("close", () => {
      credentials.removeEventListener("refused", leave);
      this.#stop();
      onClose();
    });
    this.update();
  }

  update() {
    for (const choice of this.#choices) choice.update();
    this.#offer(this.#approve, "Approve", true);
    this.#offer(this.#reject, "Reject", false);
    say(this.#close, this.#isSending ? "Stop" : this.#hasSent ? "Done" : "Cancel");
    say(this.#summary, this.#isSending ? "Sending…" : this.#results());
  }

  #offer(element, verb, approved) {
    const count = this.#choices.filter((choice) => choice.takes(approved)).length;
    say(element, `${verb} ${count}`).disabled = this.#isSending || count === 0;
    element.hidden = this.#hasSent && !this.#isSending && count === 0;
  }

  #results() {
    const states = this.#choices.map((choice) => choice.state);
    const parts = Object.entries(RESULTS).flatMap(([state, words]) => {
      const count = states.filter((each) => each === state).length;
      return count > 0 && (this.#hasSent || state !== "open") ? `${count} ${words}` : [];
    });
    return parts.length ? `${parts.join(", ")}.` : "";
  }

  #stop() {
    this.#mustStop = true;
  }

  async #send(approved, event) {
    // The second click of a double click was aimed at whatever was on screen before.
    if (event.detail > 1) return;
    const reason = this.#reason.value.trim() || undefined;
    const chosen = this.#choices.map((choice) => [choice, choice.shown]);
    const due = chosen.filter(([choice]) => choice.takes(approved));
    [this.#isSending, this.#hasSent, this.#mustStop] = [true, true, false];
    this.update();
    this.#summary.focus();
    for (const [choice, shown] of due) {
      if (this.#mustStop) break;
      // The click was for what was shown then, and each may have changed while others were sent.
      if (choice.shown !== shown || !choice.takes(approved)) continue;
      if (!(await choice.send(approved, reason))) this.#stop();
      this.update();
    }
    this.#isSending = false;
    this.update();
  }
}

const READERS = "After a rejection, the requester and the agent read it.";
