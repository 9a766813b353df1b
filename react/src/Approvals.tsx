import "./approvals.css";

import { useFrontendTool, useRenderTool } from "@copilotkit/react-core/v2";
import { useEffect, useLayoutEffect } from "react";

import { CONFIRM_TOOL } from "./chat/dialects.js";
import { useRunningSession } from "./useApprovals.js";
import { ChatEnd } from "./views/ChatEnd.js";
import { Receipt } from "./views/Receipt.js";

export interface ApprovalsProps {
  /** The CopilotKit hook in whose dialect the service is to ask. */
  hook?: "useHumanInTheLoop" | "useInterrupt";
  /** The service's address, if it is not the provider's `runtimeUrl`. */
  url?: string;
  /** Headers for the approvals API, on top of the provider's. */
  headers?: Record<string, string>;
  /** The agent, if it is not the provider's. */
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

/** Draws cards, receipts and errors in the chat. Mount it once, inside CopilotKit's provider. */
export function Approvals(props: ApprovalsProps) {
  const { hook, url, headers, agentId, threadId, cards = true, receipts = true } = props;
  const { copilotkit, agent, isReady, session } = useRunningSession(agentId);

  useLayoutEffect(() => {
    session.api.overrides = { url, headers };
  }, [session, url, headers]);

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

  useEffect(() => {
    copilotkit.setInterruptElement(<ChatEnd cards={cards} />);
    return () => copilotkit.setInterruptElement(null);
  }, [copilotkit, cards]);

  return receipts ? <Receipts /> : null;
}

function Receipts() {
  useRenderTool({ name: "*", render: ({ toolCallId }) => <Receipt toolCallId={toolCallId} /> });
  return null;
}
