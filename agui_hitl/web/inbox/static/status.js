// The words and colours for where a request stands.

import { h } from "./dom.js";
import { allOf } from "./signatures.js";
import { prose } from "./text.js";

const DECISIONS = {
  pending: ["Pending", "warn"],
  approved: ["Approved", "good"],
  answered: ["Answered", "good"],
  rejected: ["Rejected", "bad"],
  expired: ["Expired", "plain"],
  cancelled: ["Cancelled", "plain"],
  allowed: ["Needed no approval", "plain"],
};
const OUTCOMES = {
  ready: ["Waits for an earlier call", "plain"],
  running: ["In progress", "plain"],
  done: ["Done", "good"],
  failed: ["Failed", "bad"],
  unknown: ["Outcome unknown", "warn"],
  cancelled: ["Not run", "plain"],
};

/** Whether a program made the call under a key, with no chat. No chat may have such an id. */
export const isKeyed = ({ threadId }) => /^keyed-call-[0-9a-f]{48}$/.test(threadId);

export const agentKind = ({ parentToolCallId }) => (parentToolCallId ? "Sub-agent" : "Agent");

const badge = ([text, tone]) => h(`span.badge.${tone}`, text);

export const decisionText = (record) => DECISIONS[record.status][0];
export const decisionBadge = (record) => badge(DECISIONS[record.status]);

/** Under a grant, `decidedBy` made the grant and never saw this call. */
export function decider({ status, votes, decidedBy, grantId }) {
  if (status === "approved" && votes.length > 1) {
    return [" by ", prose(allOf(votes.map((vote) => vote.by)))];
  }
  return decidedBy && [grantId ? " under a standing grant by " : " by ", prose(decidedBy)];
}

export const waitingBadges = (record) =>
  record.status === "pending" && [
    record.editedBy && badge(["Edited", "plain"]),
    record.escalated && badge(["Escalated", "bad"]),
  ];

/** Only a call that was let through has an outcome apart from its decision. */
export function outcomeBadge({ status, outcome, background }) {
  if (!["approved", "allowed"].includes(status)) return false;
  // A call in the background has left the model's order, and mostly waits for a reply to end.
  const isUnstarted = background && outcome.status === "ready";
  return badge(isUnstarted ? ["Not started yet", "plain"] : OUTCOMES[outcome.status]);
}
