import type { ApprovalRequest, UnsentMessage } from "../types.js";
import { useSession, useStateOf, useViewsOf } from "../useApprovals.js";
import { ApprovalCard } from "./ApprovalCard.js";
import { useGuidedFocus } from "./focus.js";
import { verdict } from "./people.js";
import { QuestionCard } from "./QuestionCard.js";
import { useHasShifted } from "./shift.js";
import { Visible } from "./Visible.js";

/** What follows the chat's last message: open cards, a failure, and messages that are not sent. */
export function ChatEnd() {
  // CopilotKit draws this in every chat, and each must show only its own agent's cards.
  const { agent, session } = useSession();
  const { requests, error, unsent } = useStateOf(session);
  const views = useViewsOf(session);
  const hasShifted = useHasShifted(requests);
  const guideFocus = useGuidedFocus();
  if (!views) return null;
  return (
    <div className="hitl" data-agent={agent.agentId} data-shifted={hasShifted} ref={guideFocus}>
      {views.cards &&
        requests.map((request) => (
          <Request key={request.approval.id} request={request} serviceUrl={session.api.url} />
        ))}
      {error && (
        <div className="hitl-error" role="alert">
          <Visible text={error.message} />
          <button type="button" onClick={error.retry}>
            {error.needsReload ? "Reload the page" : "Try again"}
          </button>
        </div>
      )}
      {unsent.map((message) => (
        <Unsent key={message.id} {...message} />
      ))}
    </div>
  );
}

function Request({ request, serviceUrl }: { request: ApprovalRequest; serviceUrl: string }) {
  const { approval, status, decision, answer } = request;
  if (status === "open" && approval.kind === "question") {
    return <QuestionCard approval={approval} onAnswer={answer} />;
  }
  if (status === "open") {
    const inbox = `${serviceUrl}/inbox#pending/${approval.id}`;
    return <ApprovalCard key={approval.revision ?? 0} {...{ approval, inbox }} onAnswer={answer} />;
  }
  // The description is of the proposal, which an edit may have replaced.
  const isDescribed = status === "gone" || (decision && !decision.edited);
  return (
    <p className="hitl-card hitl-settled" role="status">
      <Visible text={isDescribed ? approval.description : approval.toolName} />
      <small>
        {status === "gone" ? (
          "This request no longer exists. Reload to go on."
        ) : (
          <Visible text={decision ? verdict(decision) : "Sending your answer…"} />
        )}
      </small>
    </p>
  );
}

function Unsent({ text, isQueued, send, discard }: UnsentMessage) {
  return (
    <div className="hitl-unsent" role="status">
      <Visible text={text} />
      <footer>
        <small>{isQueued ? "Waiting for the reply to end" : "Not sent"}</small>
        {!isQueued && (
          <>
            <button type="button" onClick={discard}>
              Discard
            </button>
            <button type="button" onClick={send}>
              Send again
            </button>
          </>
        )}
      </footer>
    </div>
  );
}
