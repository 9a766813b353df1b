// The lists that the inbox has, and the orders that they can be in.

import { isOutOfSight } from "./signatures.js";

const AFTER_DECISION = ["approval_outcome", "approval_revoked"];

/**
 * By the `status` filter that fetches each. The first of `orders` is the default. `heldBefore`
 * says whether a request was in the list before an event, where the event alone tells.
 */
export const LISTS = {
  pending: {
    title: "Pending",
    empty: "Nothing is waiting. New requests appear here as they arrive.",
    orders: ["requestedAt", "expiresAt"],
    holds: (record) => record.status === "pending" && !isOutOfSight(record),
    heldBefore(record, event, { canDecide }) {
      if (event === "approval_required" && !record.editedBy) return false;
      if (AFTER_DECISION.includes(event)) return false;
      if (event === "approval_reminder") return !canDecide || record.canDecide;
      if (!canDecide && event === "approval_vote") return true;
      if (!canDecide && event === "approval_decision" && !record.grantId) return true;
    },
  },
  unknown: {
    title: "To check",
    empty: "Every call's outcome is known.",
    orders: ["requestedAt"],
    holds: (record) => record.outcome?.status === "unknown",
    heldBefore: (record, event) => (event === "approval_outcome" ? undefined : false),
  },
  granted: {
    title: "Grants",
    empty: "No tool runs without asking.",
    orders: ["decidedAt"],
    holds: (record) => record.remember,
    heldBefore: (record, event) =>
      event === "approval_revoked" || (event === "approval_outcome" && record.remember),
  },
  decided: {
    title: "History",
    empty: "Nothing has been decided yet.",
    orders: ["decidedAt", "requestedAt"],
    holds: (record) => record.status !== "pending",
    heldBefore: (record, event) =>
      record.status === "allowed" ? undefined : AFTER_DECISION.includes(event),
  },
};

const SOONEST = 1;
const LATEST = -1;
const by = (field, first) => (record) =>
  record[field] ? first * Date.parse(record[field]) : Number.MAX_VALUE;

/** By the `sort` that asks for each. The lowest rank comes first, and those without the time last. */
export const ORDERS = {
  requestedAt: { title: "Newest request", rank: by("requestedAt", LATEST) },
  expiresAt: { title: "Expiring soonest", rank: by("expiresAt", SOONEST) },
  decidedAt: { title: "Latest decision", rank: by("decidedAt", LATEST) },
};
