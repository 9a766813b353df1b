import { useAgent } from "@copilotkit/react-core/v2";

import { asJson, Visible } from "./exact";
import { allOf } from "./Signatures";
import type { Args, Decision } from "./types";

interface Props {
  name: string;
  toolCallId: string;
  parameters: Args;
  result?: string;
}

/** A tool call in the transcript: what ran, how it ended and who decided. */
export function Receipt({ name, toolCallId, parameters, result }: Props) {
  const { agent } = useAgent();
  const message = agent.messages.find(
    (each) => each.role === "tool" && each.toolCallId === toolCallId,
  );
  const { status, approval } = (message?.metadata ?? {}) as {
    status?: string;
    approval?: Decision;
  };
  // Only the service sets `status`. CopilotKit also files an interrupt's answer as a result.
  if (!status) return agent.isRunning ? <p className="working">Working on {name}…</p> : null;

  const told = status === "rejected" ? (approval?.reason ?? "Did not run") : result;
  return (
    <details className="receipt" data-status={status}>
      <summary>
        <code>{name}</code>
        <span>
          <Visible text={told ?? ""} />
        </span>
        {approval && (
          <small>
            <Visible text={verdict(approval)} />
          </small>
        )}
      </summary>
      <pre>{asJson(parameters)}</pre>
    </details>
  );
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
