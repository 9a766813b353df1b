// What the person has seen and typed, by approval id. It outlives a card, because an answer that
// leaves the call waiting brings a new one.
import { useState } from "react";

import { same, showJson } from "../json.js";
import type { Approval, Args } from "../types.js";

export interface Seen {
  revision: number;
  args: Args;
  draft?: Args;
}

const memory = new Map<string, Seen>();

/** The draft, and `outdated`, which is set from someone else's edit until `review` is called. */
export function useDraft({ id, args, revision = 0 }: Approval) {
  const present = { revision, args };
  const [, redraw] = useState<Seen>();
  const keep = (seen: Seen) => {
    memory.set(id, seen);
    redraw(seen);
  };

  let seen: Seen = memory.get(id) ?? present;
  if (seen.revision === revision) seen = { ...seen, args };
  // Arguments that are the person's own draft are no news to them.
  else if (same(seen.draft ?? seen.args, args)) seen = present;
  memory.set(id, seen);

  const outdated = seen.revision === revision ? undefined : seen;
  return {
    draft: outdated ? undefined : seen.draft,
    outdated,
    setDraft: (draft: Args) => keep({ ...present, draft }),
    review: () => keep(present),
  };
}

export const changes = (before: Args, after: Args) =>
  Object.keys({ ...before, ...after })
    .filter((name) => !same(before[name], after[name]))
    .map((name) => `${name}: from ${showJson(before[name])} to ${showJson(after[name])}`);
