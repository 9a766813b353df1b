// node drive.mjs CLIENT URL COUNTER [confirm]
//
// Takes a real HttpAgent through pause, approve and replay, and prints the messages that it ends
// up with. Any throw, console warning or run that does not finish makes the exit status 1.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { format } from "node:util";

const [client, url, counter, confirm] = process.argv.slice(2);
const { HttpAgent } = await import(client);

const warnings = [];
console.warn = console.error = (...parts) => warnings.push(format(...parts));

const tools = confirm
  ? [{ name: "confirm_changes", description: "Ask.", parameters: { type: "object" } }]
  : [];

async function run(agent, parameters = {}) {
  let last;
  const onEvent = ({ event }) => void (last = event);
  await agent.runAgent({ tools, ...parameters }, { onEvent });
  // runAgent also resolves after RUN_ERROR, and after a stream that just stops.
  assert.equal(last?.type, "RUN_FINISHED", `the run ended with ${JSON.stringify(last)}`);
  assert.deepEqual(warnings, []);
  return last;
}

function say(agent, text) {
  agent.addMessage({ id: randomUUID(), role: "user", content: `${text} (${counter})` });
  return run(agent);
}

async function approve(agent, { outcome }) {
  if (outcome?.type === "interrupt") {
    const [{ id }] = outcome.interrupts;
    const resume = [{ interruptId: id, status: "resolved", payload: { approved: true } }];
    await run(agent, { resume });
    return "interrupt";
  }
  const calls = agent.messages.flatMap((message) => message.toolCalls ?? []);
  const card = calls.find((call) => call.function.name === "confirm_changes");
  assert.ok(card, "the run did not pause");
  const content = JSON.stringify({ accepted: true });
  agent.addMessage({ id: randomUUID(), role: "tool", toolCallId: card.id, content });
  await run(agent);
  return "confirm_changes";
}

const agent = new HttpAgent({ url });
const dialect = await approve(agent, await say(agent, "Add 5."));
await say(agent, "What is the value now?");

const replay = new HttpAgent({ url, initialMessages: structuredClone(agent.messages) });
await say(replay, "And now?");

process.stdout.write(JSON.stringify({ dialect, messages: replay.messages }));
