// Whom a call waits for: who has signed, and who is missing.

import { h, notice, section } from "./dom.js";
import { numberOf } from "./json.js";
import { prose } from "./text.js";

const either = (names) => new Intl.ListFormat("en", { type: "disjunction" }).format(names);
export const allOf = (names) => new Intl.ListFormat("en").format(names);

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const given = (rule) => Math.min(rule.signedBy.length, numberOf(rule.quorum));
const needed = (rules) => sum(rules.map((rule) => numberOf(rule.quorum)));

/** "1 of 2", or false if one yes decides. */
export const tally = ({ rules }) =>
  needed(rules) > 1 && `${sum(rules.map(given))} of ${needed(rules)}`;

export const peopleOf = ({ roles, users }) =>
  either([...roles.map((role) => `the role ${role}`), ...users]);

/** An edit or a reassignment can leave a call to others. The service then sends no more of it. */
export const isOutOfSight = (record) =>
  record.status === "pending" && !(record.canDecide || record.hasVoted || record.canCancel);

export function signaturesView(record) {
  const isPending = record.status === "pending";
  if (isPending ? record.rules.length === 0 : !tally(record)) return null;
  const rules = record.rules.map((rule) => ruleView(rule, record));
  return section("Signatures", h("ul.rules", rules));
}

function ruleView(rule, record) {
  const missing = numberOf(rule.missing);
  const tone = missing === 0 ? "good" : record.status === "pending" ? "warn" : "plain";
  const isBarred = !rule.selfApproval && rule.roles.length > 0;
  const canSign = (user) =>
    !rule.signedBy.includes(user) && (rule.selfApproval || user !== record.requestedBy);
  const left = peopleOf({ roles: rule.roles, users: rule.users.filter(canSign) });
  const from = left ? ` from ${left}` : ", and nobody who is named can sign";
  const but = isBarred ? `, but not ${record.requestedBy}` : "";
  return h(
    "li",
    h(
      "p.spread",
      h("strong", prose(peopleOf(rule))),
      h(`span.badge.${tone}`, `${given(rule)} of ${numberOf(rule.quorum)}`),
    ),
    rule.signedBy.length > 0 && h("p", "Signed by ", prose(allOf(rule.signedBy))),
    record.status === "pending" &&
      missing > 0 &&
      h("p.muted", prose(`Missing: ${missing}${from}${but}`)),
  );
}

/** Why a waiting call has no plain Approve for this person. */
export function standingView(record, me) {
  if (record.status !== "pending" || record.canDecide) return null;
  const say = (tone, text) => h("section", notice(tone, prose(text)));
  if (record.hasVoted) return say("good", "You have signed. The call waits for the others.");
  const names = peopleOf({ roles: record.approverRoles, users: record.approverUsers });
  if (isOutOfSight(record)) {
    return say("plain", `This call now waits for ${names}, so it has left your inbox.`);
  }
  return record.requestedBy === me.id && !record.selfApproval
    ? say("plain", `You asked for this call, so someone else has to approve it: ${names}.`)
    : say("plain", `Only ${names || record.requestedBy} may decide this.`);
}
