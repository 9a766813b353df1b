import { useAgent, useCopilotKit } from "@copilotkit/react-core/v2";
import { useLayoutEffect, useSyncExternalStore } from "react";

import { type Session, sessionOf } from "./chat/Session.js";
import type { ApprovalsState } from "./types.js";

export function useSession(agentId?: string) {
  const { copilotkit } = useCopilotKit();
  const { agent, isReady } = useAgent({ agentId, updates: [] });
  const session = sessionOf(copilotkit, agent);
  // Before CopilotChat's effect, which loads the thread.
  useLayoutEffect(() => session.use(), [session]);
  return { copilotkit, agent, isReady, session };
}

export const useStateOf = ({ subscribe, getState }: Session) =>
  useSyncExternalStore(subscribe, getState, getState);

/** What the chat waits for, what has failed and what was not sent, to draw in your own way. */
export function useApprovals({ agentId }: { agentId?: string } = {}): ApprovalsState {
  return useStateOf(useSession(agentId).session);
}
