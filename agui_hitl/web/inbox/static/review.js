// Deciding several requests together. The buttons come after the last argument of the last one.

import { credentials } from "./api.js";
import { Choice } from "./choice.js";
import { InputError } from "./controls.js";
import { button, fill, h, modal, notice, say } from "./dom.js";
import { presetsFor, readersOf, reasonField } from "./readers.js";
import { isKeyed } from "./status.js";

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

/** The reason in a review that an expired sign-in closed. The next review starts with it. */
let keptReason = "";

export class Review {
  #choices;
  #hasSent = false;
  #isSending = false;
  #mustStop = false;
  #dialog;
  #reason;
  #presets;
  #problem = h("div.result", { role: "alert" });
  #summary = h("p.summary", { role: "status", tabindex: "-1" });
  #reject = button("danger", "", (event) => this.#press(false, event));
  #approve = button("primary", "", (event) => this.#press(true, event));
  #close = button("plain", "", () => (this.#isSending ? this.#stop() : this.#dialog.close()));

  /** `context` has `me`, `records`, `namesAgent` and `hasDraft(id)`. */
  constructor(records, context, onClose) {
    const onChange = () => this.update();
    this.#choices = records.map((record) => new Choice(record, { ...context, onChange }));
    const { decision } = readersOf(records.find((record) => !isKeyed(record)) ?? records[0]);
    this.#reason = reasonField("Reason", `It is the same for all. ${decision}`);
    [this.#reason.input.value, keptReason] = [keptReason, ""];
    this.#presets = presetsFor(this.#reason.input);
    this.#dialog = modal(
      "review",
      `Review ${records.length} ${records.length === 1 ? "request" : "requests"}`,
      h(
        "ol",
        this.#choices.map((choice) => choice.element),
      ),
      h("div.fields", this.#reason.element, this.#presets.element),
      this.#problem,
      this.#summary,
      h("div.decisions", this.#close, this.#reject, this.#approve),
    );
    // The dialog would cover the form for signing in again.
    const leave = () => {
      keptReason = this.#reason.input.value;
      this.#dialog.close();
    };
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
    // Never hidden, since the other button would slide under the pointer.
    say(element, count > 0 ? `${verb} ${count}` : verb).disabled = this.#isSending || count === 0;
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

  #press(approved, event) {
    // The second click of a double click was aimed at whatever was on screen before.
    if (event.detail > 1) return;
    fill(this.#problem);
    try {
      if (approved) this.#presets.refuseOnYes();
      this.#send(approved, this.#reason.read());
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      fill(this.#problem, notice("bad", error.message));
      this.#reason.input.focus();
    }
  }

  async #send(approved, reason) {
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
