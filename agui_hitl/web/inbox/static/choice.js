// One request among several that are decided together. A yes is for the revision that it shows.

import { leavesDoubt } from "./actions.js";
import { api } from "./api.js";
import { button, fill, h, notice } from "./dom.js";
import { numberOf } from "./json.js";
import { origin } from "./rows.js";
import { tally } from "./signatures.js";
import { decider, decisionBadge, outcomeBadge, waitingBadges } from "./status.js";
import { prose } from "./text.js";
import { countdown } from "./time.js";
import { changesView, previewView, valueView } from "./values.js";

const ENDED = ["approved", "signed", "rejected", "overtaken"];
const DOUBT =
  "No clear answer came, so your decision may have been taken. " +
  "If so, it will show here. It is safe to send it again.";

export class Choice {
  /** The record whose arguments are on screen. */
  shown;
  /** The decision that has been sent, unless it is known not to have been taken. */
  #sent = null;
  #failure = null;
  #drawn = [];
  #context;
  #included;
  #title = h("h3", { tabindex: "-1" });
  #body = h("div.facts");
  #result = h("div.result");

  constructor(record, context) {
    this.#context = context;
    this.#included = h("input", { type: "checkbox", checked: true, onchange: context.onChange });
    const header = h("div.spread", this.#title, h("label.include", this.#included, "Include"));
    this.element = h("li", header, this.#body, this.#result);
    this.#present(record);
  }

  get #now() {
    return this.#context.records.get(this.shown.id) ?? { ...this.shown, canDecide: false };
  }

  /** One of `ENDED`, or "changed", "unsure", "failed" or "open". */
  get state() {
    const { canDecide, hasVoted, status, decidedBy, votes, revision } = this.#now;
    if (canDecide) {
      if (numberOf(revision) !== numberOf(this.shown.revision)) return "changed";
      return this.#failure ? (this.#sent ? "unsure" : "failed") : "open";
    }
    const { id } = this.#context.me;
    if (this.#sent?.approved && hasVoted) return "signed";
    const isMine = decidedBy === id || (status === "approved" && votes.some(({ by }) => by === id));
    const asked = this.#sent && (this.#sent.approved ? "approved" : "rejected");
    return isMine && status === asked ? status : "overtaken";
  }

  takes(approved) {
    const { kind, decisions } = this.shown;
    if (!this.#included.checked || ["changed", ...ENDED].includes(this.state)) return false;
    return approved
      ? kind !== "question" && decisions.includes("approve")
      : decisions.includes("reject");
  }

  /** Gives false after a failure that the next request would meet too. */
  async send(approved, reason) {
    const { id, revision } = this.shown;
    const decision = approved ? { approved, reason, revision } : { approved, reason };
    const { records } = this.#context;
    // A refusal now says nothing of an earlier try whose answer was lost.
    const earlier = this.state === "unsure" ? this.#sent : null;
    [this.#sent, this.#failure] = [decision, null];
    try {
      await records.fetch(id, () => api.decide(id, decision));
      return true;
    } catch (error) {
      const isRefused = !leavesDoubt(error);
      this.#failure = error;
      if (isRefused) this.#sent = earlier;
      // If this fails too, the stream brings the same news.
      if ([403, 409].includes(error.status)) await records.fetch(id).catch(() => {});
      return isRefused && ![401, 429].includes(error.status);
    }
  }

  update() {
    const drawn = [this.state, this.#now, this.#failure];
    if (drawn.every((each, index) => each === this.#drawn[index])) return;
    this.#drawn = drawn;
    this.element.dataset.state = this.state;
    this.#included.parentNode.hidden = ["changed", ...ENDED].includes(this.state);
    fill(this.#result, this.#report());
  }

  #present(record) {
    [this.shown, this.#sent, this.#failure] = [record, null, null];
    this.#included.ariaLabel = `Include: ${record.description}`;
    fill(this.#title, prose(record.description));
    fill(this.#body, facts(record, this.#context));
  }

  #report() {
    const now = this.#now;
    const verdict = [decisionBadge(now), decider(now), " ", outcomeBadge(now)];
    switch (this.state) {
      case "approved":
      case "rejected":
        return h("p", verdict);
      case "signed":
        return notice("good", "You have signed. The call waits for the others.");
      case "overtaken":
        return now.status === "pending"
          ? notice("warn", "It no longer waits for you, so nothing was decided here.")
          : h("p", verdict, " It was not decided here.");
      case "changed":
        return this.#edit(now);
      case "unsure":
        // A coded error is the service's own, and says what is wrong.
        return notice("warn", this.#failure.code && [prose(this.#failure.message), " "], DOUBT);
      case "failed":
        return notice("bad", "Not decided. ", prose(this.#failure.message));
      default:
        return limits(this.shown).map((text) => notice("plain", text));
    }
  }

  #edit(now) {
    const accept = () => {
      this.#present(now);
      this.#context.onChange();
      this.#title.focus();
    };
    return [
      notice("warn", prose(now.editedBy), " edited this call just now, so it is left out."),
      changesView(this.shown.args, now.args, "Now", "You saw"),
      button("plain.small", "Review the new arguments", accept),
    ];
  }
}

function facts(record, { namesAgent, hasDraft }) {
  const part = (name, view) => view && [h("h4", name), view];
  const { args, originalArgs, why, note, preview, problem, expiresAt } = record;
  return [
    h(
      "p.byline",
      origin(record, namesAgent),
      waitingBadges(record),
      tally(record) && h("span.badge.warn", tally(record)),
      expiresAt && countdown(expiresAt),
    ),
    problem && notice("bad", prose(problem)),
    hasDraft(record.id) && notice("warn", "What you typed in this request's own form is not sent."),
    part("Why it needs approval", why && h("p", prose(why))),
    part("The requester's note, unchecked", note && h("p", prose(note))),
    part("Preview", preview && previewView(preview)),
    part("Changes", originalArgs && changesView(originalArgs, args, "Edited")),
    part("Arguments", record.kind !== "question" && valueView(args)),
  ];
}

function limits({ kind, decisions }) {
  const cannotApprove =
    kind === "question"
      ? "A question needs an answer of its own, so Approve leaves it out."
      : !decisions.includes("approve") &&
        "This call can be approved only with changes, so Approve leaves it out.";
  const cannotReject =
    !decisions.includes("reject") && "This tool takes no rejection, so Reject leaves it out.";
  return [cannotApprove, cannotReject].filter(Boolean);
}
