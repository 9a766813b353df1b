import type { UnsentMessage } from "../types.js";
import { useSession, useStateOf, useViewsOf } from "../useApprovals.js";
import { BackgroundAtEnd } from "./BackgroundCards.js";
import { useGuidedFocus } from "./focus.js";
import { Request } from "./Request.js";
import { useHasShifted } from "./shift.js";
import { Visible } from "./Visible.js";

/** What follows the chat's last message: open cards, a failure, and messages that are not sent. */
export function ChatEnd() {
  // CopilotKit draws this in every chat, and each must show only its own agent's cards.
  const { agent, session } = useSession();
  const state = useStateOf(session);
  const { requests, error, unsent } = state;
  const views = useViewsOf(session);
  const hasShifted = useHasShifted(state);
  const guideFocus = useGuidedFocus();
  if (!views) return null;
  return (
    <>
      <BackgroundAtEnd />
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
    </>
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
