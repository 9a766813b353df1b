// What the person has seen and typed, by approval id. It outlives a card, because an answer that
// leaves the call waiting brings a new one.
import { useState } from "react";

import { asJson, Visible } from "./exact";
import type { Approval, Args } from "./types";

interface Seen {
  revision: number;
  args: Args;
  draft: Args;
}

const memory = new Map<string, Seen>();

export const same = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

/** The draft, and `outdated`, which is set from someone else's edit until `review` is called. */
export function useDraft({ id, args, revision = 0 }: Approval) {
  const present = { revision, args, draft: args };
  const [, redraw] = useState<Seen>();
  const keep = (seen: Seen) => {
    memory.set(id, seen);
    redraw(seen);
  };

  let seen = memory.get(id) ?? present;
  // Arguments that are the person's own draft are no news to them.
  if (seen.revision !== revision && same(seen.draft, args)) seen = present;
  memory.set(id, seen);

  const outdated = seen.revision === revision ? undefined : seen;
  return {
    draft: outdated ? args : seen.draft,
    outdated,
    setDraft: (draft: Args) => keep({ ...present, draft }),
    review: () => keep(present),
  };
}

/** Says who changed what while the card was open. */
export function EditNotice({ approval, seen }: { approval: Approval; seen: Seen }) {
  const unsent = changes(seen.args, seen.draft);
  const lines = [
    `${approval.editedBy} edited this call while you had it open.`,
    ...changes(seen.args, approval.args),
    ...(unsent.length ? ["Your own changes were not applied:", ...unsent] : []),
  ];
  return (
    <p className="notice" role="alert">
      <Visible text={lines.join("\n")} />
    </p>
  );
}

const changes = (before: Args, after: Args) =>
  Object.keys({ ...before, ...after })
    .filter((name) => !same(before[name], after[name]))
    .map((name) => `${name}: from ${asJson(before[name])} to ${asJson(after[name])}`);
