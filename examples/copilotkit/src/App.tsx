import { Approvals } from "@agui-hitl/react";
import { CopilotKitProvider } from "@copilotkit/react-core/v2";

import { Chat } from "./Chat";
import { Orders } from "./Orders";
import { headers, hook, HOOKS, runtimeUrl, threadId } from "./session";
import { Account } from "./SignIn";
import { ThreadList } from "./ThreadList";

export function App() {
  return (
    <CopilotKitProvider runtimeUrl={runtimeUrl} headers={headers} enableInspector={false}>
      <Approvals hook={hook} />
      <header className="top">
        <h1>Refund desk</h1>
        <nav className="switch" aria-label="CopilotKit hook">
          {HOOKS.map((name) => (
            <a
              key={name}
              href={`?${new URLSearchParams({ hook: name, thread: threadId })}`}
              aria-current={name === hook}
            >
              {name}
            </a>
          ))}
        </nav>
        <a href="/document.html">Editor</a>
        <a href="/inbox" target="_blank">
          Inbox
        </a>
        <ThreadList agentId="default" />
        <a href={`?hook=${hook}`}>New chat</a>
        <Account />
      </header>
      <main>
        <Orders />
        <Chat />
      </main>
    </CopilotKitProvider>
  );
}
