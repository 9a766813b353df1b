import { Visible } from "./exact";
import type { Approval, Rule } from "./types";

export const allOf = (names: string[]) => new Intl.ListFormat("en").format(names);

/** Who has signed and who is missing, for each rule. A call that takes one yes shows nothing. */
export function Signatures({ rules = [] }: Pick<Approval, "rules">) {
  if (!takesSeveral(rules)) return null;
  return (
    <ul className="signatures" aria-label="Signatures">
      {rules.map((rule, position) => (
        <li key={position} data-met={rule.missing === 0}>
          <strong>
            {rule.quorum - rule.missing} of {rule.quorum}
          </strong>
          <Visible text={standing(rule)} />
        </li>
      ))}
    </ul>
  );
}

/** The card's headline: whose turn it is. */
export function turn({ canDecide, hasVoted, rules = [], approverRoles, approverUsers }: Approval) {
  if (canDecide) return "Needs your approval";
  if (hasVoted) return "You have signed";
  if (takesSeveral(rules)) return "Waiting for signatures";
  const roles = approverRoles.map((role) => `someone else in ${role}`);
  return `Waiting for ${[...roles, ...approverUsers].join(" or ")}`;
}

const takesSeveral = (rules: Rule[]) => rules.length > 1 || rules.some((rule) => rule.quorum > 1);

function standing({ roles, users, signedBy, missing }: Rule): string {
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
