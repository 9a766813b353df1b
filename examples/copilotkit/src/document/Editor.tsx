import { Approvals, useApprovals } from "@agui-hitl/react";
import {
  CopilotChat,
  CopilotKitProvider,
  useConfigureSuggestions,
} from "@copilotkit/react-core/v2";

import { headers, hook, runtimeUrl, threadId } from "../session";
import { Account } from "../SignIn";
import { ThreadList } from "../ThreadList";
import { Sheet } from "./Sheet";

const AGENT = "editor";
const REQUESTS = ["Write an apology", "Make it shorter", "Add a voucher", "Proofread it"];

export function Editor() {
  return (
    // The desk talks to a route for each request. This page shows that one endpoint works too.
    <CopilotKitProvider
      runtimeUrl={runtimeUrl}
      headers={headers}
      agentId={AGENT}
      useSingleEndpoint
      enableInspector={false}
    >
      <Approvals hook={hook} />
      <header className="top">
        <h1>Document editor</h1>
        <a href="/">Refund desk</a>
        <a href="/inbox" target="_blank">
          Inbox
        </a>
        <ThreadList agentId={AGENT} />
        <a href={`?hook=${hook}`}>New chat</a>
        <Account />
      </header>
      <main className="editor">
        <Sheet />
        <Chat />
      </main>
    </CopilotKitProvider>
  );
}

function Chat() {
  const { isWaiting, error } = useApprovals();
  useConfigureSuggestions({
    suggestions: REQUESTS.map((title) => ({ title, message: title })),
    available: "always",
  });

  return (
    <section className="chat" data-waiting={isWaiting || !!error}>
      <CopilotChat
        threadId={threadId}
        input={{ textArea: { disabled: isWaiting }, addMenuButton: () => null }}
        labels={{
          chatInputPlaceholder: isWaiting ? "Waiting for an answer above" : "Ask for a change",
          chatDisclaimerText: "Nothing changes until you approve it.",
        }}
        messageView={{ assistantMessage: { toolbarVisible: false } }}
      />
    </section>
  );
}
