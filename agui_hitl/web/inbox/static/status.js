// The words and colours for where a request stands.

import { h } from "./dom.js";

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
  ready: ["In progress", "plain"],
  running: ["In progress", "plain"],
  done: ["Done", "good"],
  failed: ["Failed", "bad"],
  unknown: ["Outcome unknown", "warn"],
  cancelled: ["Not run", "plain"],
};

const badge = ([text, tone]) => h(`span.badge.${tone}`, text);

export const decisionText = (record) => DECISIONS[record.status][0];
export const decisionBadge = (record) => badge(DECISIONS[record.status]);

/** Only a call that was let through has an outcome apart from its decision. */
export const outcomeBadge = (record) =>
  ["approved", "allowed"].includes(record.status) && badge(OUTCOMES[record.outcome.status]);
