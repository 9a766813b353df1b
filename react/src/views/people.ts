// Who is asked and who has decided, in words.
import type { Approval, Decision, Rule } from "../types.js";

const allOf = (names: string[]) => new Intl.ListFormat("en").format(names);

export const takesSeveral = (rules: Rule[]) =>
  rules.length > 1 || rules.some((rule) => rule.quorum > 1);

/** The card's headline: whose turn it is. */
export function turn({ canDecide, hasVoted, rules = [], approverRoles, approverUsers }: Approval) {
  if (canDecide) return "Needs your approval";
  if (hasVoted) return "You have signed";
  if (takesSeveral(rules)) return "Waiting for signatures";
  const roles = approverRoles.map((role) => `someone else in ${role}`);
  return `Waiting for ${[...roles, ...approverUsers].join(" or ") || "someone else"}`;
}

export function standing({ roles, users, signedBy, missing }: Rule): string {
  const left = [
    ...roles.map((role) => `the role ${role}`),
    ...users.filter((user) => !signedBy.includes(user)),
  ];
  return [
    signedBy.length > 0 && `Signed by ${allOf(signedBy)}.`,
    missing > 0 && `Missing: ${missing}${left.length ? ` from ${left.join(" or ")}` : ""}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** What a card says of a wait that does not pause the chat. */
export function meanwhile({ expiresAt }: Approval): string {
  const style = { dateStyle: "medium", timeStyle: "short" } as const;
  const until = expiresAt && ` until ${new Date(expiresAt).toLocaleString([], style)}`;
  return `This waits${until || " for a decision"}. The chat can go on meanwhile.`;
}

/** For example "Approved with changes by finance-lead, 14:05". */
export function verdict({ status, edited, decidedBy, decidedAt, signedBy }: Decision): string {
  const signers = signedBy && allOf(signedBy);
  const isApproved = status === "approved";
  const by = (isApproved && signers) || decidedBy;
  const time = decidedAt && new Date(decidedAt).toLocaleTimeString([], { timeStyle: "short" });
  return [
    status.charAt(0).toUpperCase() + status.slice(1),
    isApproved && edited && " with changes",
    by && ` by ${by}`,
    signers && by !== signers && ` after ${signers} had signed`,
    time && `, ${time}`,
  ]
    .filter(Boolean)
    .join("");
}
