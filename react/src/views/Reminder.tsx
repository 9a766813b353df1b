import type { MouseEvent } from "react";

import { CHAT } from "../chat/copilotkit.js";
import type { ApprovalRequest } from "../types.js";

/** Says that cards further up wait for the person, and leads to the first. */
export function Reminder({ requests }: { requests: ApprovalRequest[] }) {
  const [first] = requests;
  if (!first) return null;
  const { length: count } = requests;
  const selector = `[data-approval="${CSS.escape(first.approval.id)}"]`;

  function show({ currentTarget }: MouseEvent) {
    const card = currentTarget.closest(CHAT)?.querySelector<HTMLElement>(selector);
    card?.focus({ preventScroll: true });
    card?.scrollIntoView();
  }

  return (
    <p className="hitl-working">
      <span role="status">
        {count === 1 ? "An earlier request waits" : `${count} earlier requests wait`} for your
        answer.
      </span>
      <button type="button" onClick={show}>
        {count === 1 ? "Show it" : "Show the first"}
      </button>
    </p>
  );
}
