import { useApprovals } from "@agui-hitl/react";
import {
  CopilotChat,
  useAgent,
  useConfigureSuggestions,
} from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";

import { threadId } from "./session";

const OPENERS = ["Refund order 1042", "Refund 1043 and 1045", "Refund an order", "Show order 1044"];

// CopilotKit follows a front-end tool up at once, then refuses its own run because an interrupt
// is open. Nothing is lost: the tool's result goes up with the answer.
const isEarlyFollowUp = (error: Error) => error.message.includes("pending interrupt");

export function Chat() {
  const { agent } = useAgent();
  const { isWaiting } = useApprovals();
  const [error, setError] = useState<Error | null>(null);
  // A new key mounts the chat afresh, which reads the thread from the service again.
  const [connection, setConnection] = useState(0);

  useEffect(() => agent.subscribe({ onRunInitialized: () => setError(null) }).unsubscribe, [agent]);
  useConfigureSuggestions({ suggestions: OPENERS.map((title) => ({ title, message: title })) });
  useConfigureSuggestions({ instructions: "Suggest what to do next.", maxSuggestions: 2 });

  return (
    <section className="chat" data-waiting={isWaiting}>
      {error && (
        <div className="error" role="alert">
          <p>{error.message}</p>
          <button onClick={() => setConnection(connection + 1)}>Reconnect</button>
        </div>
      )}
      {agent.messages.length === 0 && (
        <div className="welcome">
          <h2>Which order needs putting right?</h2>
          <p>The agent proposes each refund. No money moves until a person approves it.</p>
        </div>
      )}
      <CopilotChat
        key={connection}
        threadId={threadId}
        onError={(event) => {
          if ("error" in event && !isEarlyFollowUp(event.error)) setError(event.error);
        }}
        // CopilotKit holds back whatever is typed under an open card, so say so.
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
