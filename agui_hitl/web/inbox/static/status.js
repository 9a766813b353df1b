// The words and colours for where a request stands.

import { h } from "./dom.js";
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

const badge = ([text, tone]) => h(`span.badge.${tone}`, text);

export const decisionText = (record) => DECISIONS[record.status][0];
export const decisionBadge = (record) => badge(DECISIONS[record.status]);

/** Under a grant, `decidedBy` made the grant and never saw this call. */
export const decider = ({ decidedBy, grantId }) =>
  decidedBy && [grantId ? " under a standing grant by " : " by ", prose(decidedBy)];

/** Only a call that was let through has an outcome apart from its decision. */
export const outcomeBadge = (record) =>
  ["approved", "allowed"].includes(record.status) && badge(OUTCOMES[record.outcome.status]);
