import { useSyncExternalStore } from "react";

import { type Agent, callsIn, type Message, resultOf, textOf } from "../chat/copilotkit.js";
import type { Session } from "../chat/Session.js";
import { escapeHidden, isRecord, readJson, showJson, showValue } from "../json.js";
import type { Decision } from "../types.js";
import { useSession, useStateOf, useViewsOf } from "../useApprovals.js";
import { Attachment, type Part } from "./Attachment.js";
import { verdict } from "./people.js";
import { Visible } from "./Visible.js";

/** A tool call in the transcript: how far it is, or what ran, how it ended and who decided. */
export function Receipt({ toolCallId }: { toolCallId: string }) {
  const { agent, session } = useSession();
  const { messages, isRunning } = useTranscript(agent, session);
  const { requests } = useStateOf(session);
  const views = useViewsOf(session);
  const call = callsIn(messages).find(({ id }) => id === toolCallId)?.function;
  if (!call || !views?.receipts) return null;
  const result = resultOf(messages, toolCallId);
  const progress = progressOf(messages, toolCallId);

  if (!result) {
    if (requests.some((request) => request.toolCallId === toolCallId)) return null;
    if (!isRunning && requests.length === 0) return null;
    return (
      <p className="hitl-working" role="status" data-running={isRunning}>
        {isRunning ? `Working on ${call.name}…` : `${call.name} waits for the open requests.`}
        {progress && <Visible text={progress} />}
      </p>
    );
  }

  // A streamed result has no status, until the next snapshot brings it.
  const { status, approval } = (result.metadata ?? {}) as { status?: string; approval?: Decision };
  const told = status === "rejected" ? (approval?.reason ?? "Did not run") : textOf(result.content);
  const parts: Part[] = Array.isArray(result.content) ? (result.content as Part[]) : [];
  const attachments = parts.filter(({ type }) => type !== "text");
  return (
    <div className="hitl-receipt" data-status={status}>
      <details>
        <summary>
          {status && (
            <span className="hitl-mark" role="img" aria-label={status}>
              {status === "done" ? "✓" : status === "unknown" ? "?" : "✕"}
            </span>
          )}
          <code>{escapeHidden(call.name)}</code>
          <span className="hitl-result">
            <Visible text={told} />
          </span>
          {approval && (
            <small>
              <Visible text={verdict(approval)} />
            </small>
          )}
        </summary>
        <pre>{showArguments(call.arguments)}</pre>
        {progress && (
          <p>
            Last progress: <Visible text={progress} />
          </p>
        )}
      </details>
      {attachments.length > 0 && (
        <div className="hitl-attachments">
          {attachments.map((part, position) => (
            <Attachment key={position} part={part} />
          ))}
        </div>
      )}
    </div>
  );
}

/** A run tells only those who subscribed before it started, as the session did. */
function useTranscript(agent: Agent, { subscribe }: Session) {
  return {
    messages: useSyncExternalStore(subscribe, () => agent.messages),
    isRunning: useSyncExternalStore(subscribe, () => agent.isRunning),
  };
}

function progressOf(messages: readonly Message[], toolCallId: string) {
  const report = messages.find(({ id }) => id === `progress-${toolCallId}`);
  if (report?.role !== "activity") return;
  const { progress } = report.content;
  if (!isRecord(progress)) return showValue(progress);
  return Object.entries(progress)
    .map(([name, value]) => `${name}: ${showValue(value)}`)
    .join(", ");
}

function showArguments(json: string) {
  try {
    return showJson(readJson(json));
  } catch {
    return escapeHidden(json);
  }
}
