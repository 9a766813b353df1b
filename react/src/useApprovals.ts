import { useAgent, useCopilotKit } from "@copilotkit/react-core/v2";
import { useLayoutEffect, useSyncExternalStore } from "react";

import { type Session, sessionOf, standInFor } from "./chat/Session.js";
import type { ApprovalsState } from "./types.js";

/** Without an id, this is the session of the chat around it, or else of the provider's agent. */
export function useSession(agentId?: string) {
  const { copilotkit } = useCopilotKit();
  const { agent, isReady } = useAgent({ agentId, updates: [] });
  const session = sessionOf(copilotkit, isReady ? agent : standInFor(copilotkit, agent));
  return { copilotkit, agent, isReady, session };
}

export const useViewsOf = ({ subscribe, getViews }: Session) =>
  useSyncExternalStore(subscribe, getViews, getViews);

export const useStateOf = ({ subscribe, getState }: Session) =>
  useSyncExternalStore(subscribe, getState, getState);

/** What the chat waits for, what has failed and what was not sent, to draw in your own way. */
export function useApprovals({ agentId }: { agentId?: string } = {}): ApprovalsState {
  const { session } = useSession(agentId);
  // Before CopilotChat's effect, which loads the thread.
  useLayoutEffect(() => session.use(), [session]);
  return useStateOf(session);
}
