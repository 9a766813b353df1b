import "./approvals.css";

import { useFrontendTool, useRenderTool } from "@copilotkit/react-core/v2";
import { useCallback, useEffect, useLayoutEffect, useSyncExternalStore } from "react";

import type { Core } from "./chat/copilotkit.js";
import { CONFIRM_TOOL } from "./chat/dialects.js";
import { type Session, sessionOf } from "./chat/Session.js";
import { useSession } from "./useApprovals.js";
import { ChatEnd } from "./views/ChatEnd.js";
import { Receipt } from "./views/Receipt.js";

export interface ApprovalsProps {
  /** The CopilotKit hook in whose dialect the service is to ask. */
  hook?: "useHumanInTheLoop" | "useInterrupt";
  /** The service's address, if it is not the provider's `runtimeUrl`. */
  url?: string;
  /** Headers for the approvals API, on top of the provider's. */
  headers?: Record<string, string>;
  /** The only agent to serve. Without it, all of the provider's are served. */
  agentId?: string;
  /** A thread to load, on a page that has no `CopilotChat` to name one. */
  threadId?: string;
  /** `false` leaves the cards to you and `useApprovals`. */
  cards?: boolean;
  /** `false` leaves tool calls to your own renderers. */
  receipts?: boolean;
}

// CopilotKit takes any Standard Schema, and so this package needs no schema library.
const anyObject = () => ({ type: "object", properties: {} });
const ANY_ARGUMENTS = {
  "~standard": {
    version: 1 as const,
    vendor: "agui-hitl",
    validate: (value: unknown) => ({ value: value as Record<string, unknown> }),
    jsonSchema: { input: anyObject, output: anyObject },
  },
};

/** Draws cards, receipts and errors in the chat. Mount it inside CopilotKit's provider. */
export function Approvals(props: ApprovalsProps) {
  const { hook, agentId, threadId, receipts = true } = props;
  const { copilotkit, agent, isReady, session } = useSession(agentId);
  const others = Object.values(useAgents(copilotkit)).filter((each) => !agentId && each !== agent);

  // Listing this tool is what picks the dialect. It has no handler, because CopilotKit would hold
  // every answer and message back while one waits. The session drops its empty results.
  useFrontendTool(
    {
      name: CONFIRM_TOOL,
      agentId,
      available: hook !== "useInterrupt",
      parameters: ANY_ARGUMENTS,
      followUp: false,
      render: () => null,
    },
    [agentId],
  );

  useEffect(() => {
    if (!threadId || !isReady) return;
    agent.threadId = threadId;
    void copilotkit.connectAgent({ agent });
  }, [copilotkit, agent, isReady, threadId]);

  // All chats share this one element, so it stays. It is empty for an agent that nobody serves.
  useEffect(() => copilotkit.setInterruptElement(<ChatEnd />), [copilotkit]);

  return (
    <>
      <Serving {...props} session={session} />
      {others.map((each) => (
        <Serving key={each.agentId} {...props} session={sessionOf(copilotkit, each)} />
      ))}
      {receipts && <Receipts />}
    </>
  );
}

function useAgents(core: Core) {
  const subscribe = useCallback(
    (onAgentsChanged: () => void) => core.subscribe({ onAgentsChanged }).unsubscribe,
    [core],
  );
  const read = () => core.agents;
  return useSyncExternalStore(subscribe, read, read);
}

/** Follows one agent, from before CopilotChat's effect, which loads the thread. */
function Serving(props: ApprovalsProps & { session: Session }) {
  const { session, url, headers, cards = true, receipts = true } = props;
  useLayoutEffect(() => {
    session.api.overrides = { url, headers };
  }, [session, url, headers]);
  useLayoutEffect(() => session.use(), [session]);
  useLayoutEffect(() => session.show({ cards, receipts }), [session, cards, receipts]);
  return null;
}

function Receipts() {
  useRenderTool({ name: "*", render: ({ toolCallId }) => <Receipt toolCallId={toolCallId} /> });
  return null;
}
