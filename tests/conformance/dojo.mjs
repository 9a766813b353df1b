// node dojo.mjs CLIENT, with {url, state, tools, content, answer} on standard input.
//
// Sends one message through a real HttpAgent, gives any answer, and sends a second message. It
// prints what the client held after each run. Any throw or console warning fails it.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

const require = createRequire(new URL("../../conformance/clients/", import.meta.url));
const { HttpAgent } = require(process.argv[2]);
const { url, state = {}, tools = [], content = "Go.", answer } = await json(process.stdin);

const warnings = [];
console.warn = console.error = (...parts) => warnings.push(parts.join(" "));

const agent = new HttpAgent({ url, initialState: state });
const runs = [];

async function run(message, resume) {
  if (message) agent.addMessage({ id: randomUUID(), ...message });
  const events = [];
  await agent.runAgent({ tools, resume }, { onEvent: ({ event }) => void events.push(event) });
  assert.equal(events.at(-1).type, "RUN_FINISHED");
  assert.deepEqual(warnings, []);
  runs.push(structuredClone({ events, messages: agent.messages, state: agent.state }));
  return events.at(-1).outcome?.interrupts;
}

const interrupts = await run({ role: "user", content });
if (interrupts) {
  await run(null, [{ interruptId: interrupts[0].id, status: "resolved", payload: answer }]);
} else if (answer) {
  const { id } = agent.messages.flatMap((message) => message.toolCalls ?? []).at(-1);
  await run({ role: "tool", toolCallId: id, content: JSON.stringify(answer) });
}
await run({ role: "user", content: "Thanks." });

process.stdout.write(JSON.stringify(runs));
