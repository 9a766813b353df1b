import { callsIn } from "../chat/copilotkit.js";
import type { BackgroundRequest } from "../types.js";
import { useSession, useStateOf, useViewsOf } from "../useApprovals.js";
import { useGuidedFocus } from "./focus.js";
import { Reminder } from "./Reminder.js";
import { Request } from "./Request.js";
import { useHasShifted } from "./shift.js";

/** Cards that the chat does not wait for. They leave the focus in its input. */
export function BackgroundCards({ requests }: { requests: BackgroundRequest[] }) {
  const { agent, session } = useSession();
  const hasShifted = useHasShifted(useStateOf(session));
  const guideFocus = useGuidedFocus({ takesFocus: false });
  return (
    <div className="hitl" data-agent={agent.agentId} data-shifted={hasShifted} ref={guideFocus}>
      {requests.map((request) => (
        <Request key={request.approval.id} request={request} serviceUrl={session.api.url} />
      ))}
    </div>
  );
}

/**
 * For the chat's end: the cards of calls that the app draws itself, which have no other place, and
 * a reminder of those that the chat has left behind.
 */
export function BackgroundAtEnd() {
  const { copilotkit, agent, session } = useSession();
  const { background, isWaiting } = useStateOf(session);
  const views = useViewsOf(session);
  if (!views?.cards || background.length === 0) return null;

  const calls = callsIn(agent.messages);
  const hasPlace = ({ chatCallId }: BackgroundRequest) => {
    const tool = calls.find(({ id }) => id === chatCallId)?.function.name;
    return views.receipts && !copilotkit.renderToolCalls.some(({ name }) => name === tool);
  };
  const lastSaid = agent.messages.findLastIndex(({ role }) => role === "user");
  const earlier = new Set(callsIn(agent.messages.slice(0, lastSaid)).map(({ id }) => id));
  const leftBehind = background
    .filter(({ status, approval }) => status === "open" && approval.canDecide)
    .filter((request) => hasPlace(request) && earlier.has(request.chatCallId));
  return (
    <>
      {!isWaiting && <Reminder requests={leftBehind} />}
      <BackgroundCards requests={background.filter((request) => !hasPlace(request))} />
    </>
  );
}
