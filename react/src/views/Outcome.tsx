import type { Standing } from "../chat/work.js";
import { escapeHidden, isRecord, readJson, showJson, showValue } from "../json.js";
import { Attachment, type Part } from "./Attachment.js";
import { verdict } from "./people.js";
import { Visible } from "./Visible.js";

interface Props extends Standing {
  name: string;
  arguments?: string;
  result?: string;
  progress?: unknown;
  attachments?: Part[];
}

const MARKS: Record<string, string> = { done: "✓", unknown: "?", joined: "↑" };
const JOINED = "Joined the same call, which was already waiting.";

/** How a call ended, and who decided. */
export function Outcome(props: Props) {
  const { name, approval, joined, progress, result = "", attachments = [] } = props;
  const status = joined ? "joined" : props.status;
  const told = status === "rejected" ? (approval?.reason ?? "Did not run") : result;
  return (
    <div className="hitl-receipt" data-status={status}>
      <details>
        <summary>
          {status && (
            <span className="hitl-mark" role="img" aria-label={status}>
              {MARKS[status] ?? "✕"}
            </span>
          )}
          <code>{escapeHidden(name)}</code>
          <span className="hitl-result">
            <Visible text={joined ? JOINED : told} />
          </span>
          {approval && (
            <small>
              <Visible text={verdict(approval)} />
            </small>
          )}
        </summary>
        <pre>{showArguments(props.arguments ?? "{}")}</pre>
        {progress !== undefined && (
          <p>
            Last progress: <Visible text={showProgress(progress)} />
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

/** A call that has not ended, by the status that the service gave it. */
export function Underway({ name, status, approval, progress }: Props) {
  const tool = escapeHidden(name);
  const words: Record<string, string> = {
    waiting: `${tool} waits for an answer.`,
    ready: `${tool} has not started yet.`,
  };
  return (
    <p className="hitl-working" role="status">
      {words[status ?? ""] ?? `Working on ${tool}…`}
      {approval && approval.status !== "pending" && <Visible text={verdict(approval)} />}
      {progress !== undefined && <Visible text={showProgress(progress)} />}
    </p>
  );
}

export function showProgress(progress: unknown) {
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
