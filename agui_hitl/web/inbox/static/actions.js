// What a person can send about a request. A reply can be lost on its way back, so each action has
// `showsIn(record, me)` beside `send()`, to tell from a later record that it went through.

import { api } from "./api.js";
import { numberOf, same } from "./json.js";

const endedBy = (me, record, ...statuses) =>
  statuses.includes(record.status) && record.decidedBy === me.id && !record.grantId;

export function approve(record, choices, hasSigned) {
  // The revision is that of the arguments on screen, whatever has arrived since.
  const { id, revision } = record;
  const { editedArgs } = choices;
  function showsIn(now, me) {
    const edits = numberOf(now.revision) - numberOf(revision);
    if (edits > 0) return Boolean(editedArgs) && edits === 1 && now.editedBy === me.id;
    if (endedBy(me, now, "approved")) return !editedArgs || Boolean(now.originalArgs);
    return !hasSigned && (now.hasVoted || now.votes.some((vote) => vote.by === me.id));
  }
  return { send: () => api.decide(id, { approved: true, ...choices, revision }), showsIn };
}

/** A no from a requester who may not decide withdraws the call. */
export const reject = ({ id }, reason) => ({
  send: () => api.decide(id, { approved: false, reason }),
  showsIn: (now, me) => endedBy(me, now, "rejected", "cancelled"),
});

export const answer = ({ id }, text) => ({
  send: () => api.decide(id, { answer: text }),
  showsIn: (now, me) => endedBy(me, now, "answered"),
});

export const cancel = ({ id }, reason) => ({
  send: () => api.cancel(id, { reason }),
  showsIn: (now, me) => endedBy(me, now, "cancelled"),
});

export const resolve = ({ id }, outcome) => ({
  send: () => api.resolve(id, outcome),
  showsIn: (now, me) => now.outcome?.resolvedBy === me.id,
});

export const revoke = ({ id }) => ({
  send: () => api.revoke(id),
  showsIn: (now) => !now.remember,
  keepsDraft: true,
});

export function reassign({ id }, change) {
  const people = ({ roles, users }) => [roles, users].map((names) => [...new Set(names)].sort());
  const isNamed = (rule) => same(people(rule), people(change));
  return {
    send: () => api.reassign(id, change),
    showsIn: (now) => namedIn(now).some((rule, at) => at === change.rule && isNamed(rule)),
    keepsDraft: true,
  };
}

/** The roles and the users of each rule. */
export function namedIn({ rules, approverRoles, approverUsers }) {
  if (rules.length === 0) return [{ roles: approverRoles, users: approverUsers }];
  return rules.map(({ roles, users }) => ({ roles, users }));
}

/** Whether a request that failed so may still have been carried out. */
export const leavesDoubt = (error) =>
  error instanceof SyntaxError ||
  [0, 408].includes(error.status) ||
  (error.status >= 500 && error.code !== "tool_unavailable");
