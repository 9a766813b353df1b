import { useSyncExternalStore } from "react";

import { type Agent, callsIn, type Message, resultOf, textOf } from "../chat/copilotkit.js";
import type { Session } from "../chat/Session.js";
import { isOpen, standingOf, workOn } from "../chat/work.js";
import { useSession, useStateOf, useViewsOf } from "../useApprovals.js";
import type { Part } from "./Attachment.js";
import { BackgroundCards } from "./BackgroundCards.js";
import { Outcome, showProgress, Underway } from "./Outcome.js";
import { Visible } from "./Visible.js";
import { Work } from "./Work.js";

/** A tool call in the transcript: how far it is, or what ran, how it ended and who decided. */
export function Receipt({ toolCallId }: { toolCallId: string }) {
  const { agent, session } = useSession();
  const { messages, isRunning } = useTranscript(agent, session);
  const { requests, background } = useStateOf(session);
  const views = useViewsOf(session);
  const call = callsIn(messages).find(({ id }) => id === toolCallId)?.function;
  if (!call || !views?.receipts) return null;
  const result = resultOf(messages, toolCallId);
  const standing = standingOf(result);
  const progress = progressOf(messages, toolCallId);
  const work = workOn(messages, toolCallId);

  if (!result && !work) {
    if (requests.some((request) => request.toolCallId === toolCallId)) return null;
    if (!isRunning && requests.length === 0) return null;
    return (
      <p className="hitl-working" role="status" data-running={isRunning}>
        {isRunning ? `Working on ${call.name}…` : `${call.name} waits for the open requests.`}
        {progress !== undefined && <Visible text={showProgress(progress)} />}
      </p>
    );
  }

  const hasEnded = result && !isOpen({ status: standing.status ?? work?.status });
  const cards = background.filter(({ chatCallId }) => views.cards && chatCallId === toolCallId);
  const parts: Part[] = Array.isArray(result?.content) ? (result.content as Part[]) : [];
  const facts = { ...call, ...standing, progress };
  return (
    <>
      {work && <Work {...call} {...work} />}
      {standing.background && <BackgroundCards requests={cards} />}
      {hasEnded ? (
        <Outcome
          {...facts}
          result={textOf(result.content)}
          attachments={parts.filter(({ type }) => type !== "text")}
        />
      ) : (
        !work && cards.length === 0 && <Underway {...facts} />
      )}
    </>
  );
}

/** A run tells only those who subscribed before it started, as the session did. */
function useTranscript(agent: Agent, { subscribe }: Session) {
  return {
    messages: useSyncExternalStore(subscribe, () => agent.messages),
    isRunning: useSyncExternalStore(subscribe, () => agent.isRunning),
  };
}

function progressOf(messages: readonly Message[], toolCallId: string): unknown {
  const report = messages.find(({ id }) => id === `progress-${toolCallId}`);
  return report?.role === "activity" ? report.content.progress : undefined;
}
