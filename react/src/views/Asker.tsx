import type { Approval } from "../types.js";
import { Visible } from "./Visible.js";

/** Names the sub-agent that asks. The chat's own agent needs no name. */
export function Asker({ agent, parentToolCallId }: Approval) {
  if (!agent || !parentToolCallId) return null;
  return (
    <span className="hitl-asker">
      Asked by the agent{" "}
      <strong>
        <Visible text={agent} />
      </strong>
    </span>
  );
}
