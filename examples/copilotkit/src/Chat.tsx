import { useApprovals } from "@agui-hitl/react";
import { CopilotChat, useAgent, useConfigureSuggestions } from "@copilotkit/react-core/v2";

import { threadId } from "./session";

const OPENERS = [
  "Refund order 1042",
  "Refund 1043 and 1045",
  "Refund an order",
  "Show order 1044",
  "Replace order 1043",
  "Claim 1045 from the courier",
];

export function Chat() {
  const { agent } = useAgent();
  const { isWaiting, error } = useApprovals();

  useConfigureSuggestions({ suggestions: OPENERS.map((title) => ({ title, message: title })) });
  useConfigureSuggestions({ instructions: "Suggest what to do next.", maxSuggestions: 2 });

  return (
    <section className="chat" data-waiting={isWaiting || !!error}>
      {agent.messages.length === 0 && !error && (
        <div className="welcome">
          <h2>Which order needs putting right?</h2>
          <p>The agent proposes each refund. No money moves until a person approves it.</p>
        </div>
      )}
      <CopilotChat
        threadId={threadId}
        // A message under an open card would cancel it, or wait behind it, depending on the hook.
        input={{ textArea: { disabled: isWaiting }, addMenuButton: () => null }}
        labels={{
          chatInputPlaceholder: isWaiting ? "Waiting for an answer above" : "Ask for a refund",
          chatDisclaimerText: "Reload or restart the server at any point: the chat carries on.",
        }}
        messageView={{ assistantMessage: { toolbarVisible: false } }}
      />
    </section>
  );
}
