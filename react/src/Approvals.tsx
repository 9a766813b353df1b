import { useAgent, useCopilotKit, useRenderTool } from "@copilotkit/react-core/v2";

import { useIsWaiting, ViaHumanInTheLoop, ViaInterrupt } from "./hooks";
import { Receipt } from "./Receipt";
import { session } from "./session";

/** Draws cards and receipts in the chat. Mount it once, inside CopilotKit's provider. */
export function Approvals({ hook }: { hook?: "useHumanInTheLoop" | "useInterrupt" }) {
  const { runtimeUrl, headers } = useCopilotKit().copilotkit;
  const { agent } = useAgent();
  Object.assign(session, { runtimeUrl, headers, threadId: () => agent.threadId });
  useRenderTool({ name: "*", render: Receipt });
  return hook === "useInterrupt" ? <ViaInterrupt /> : <ViaHumanInTheLoop />;
}

export const useApprovals = () => ({ isWaiting: useIsWaiting() });
