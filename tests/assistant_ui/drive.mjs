// Mounts assistant-ui's AG-UI runtime without a DOM. It takes one JSON command for each line of
// stdin, acts as the chat's buttons would, and prints what the chat then shows.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import { AssistantRuntimeProvider } from "@assistant-ui/core/react";
import { useAgUiRuntime, useAgUiSteerAway, useAgUiSubmitInterruptResponses } from "@assistant-ui/react-ag-ui";
import { createElement, useEffect } from "react";
import { create } from "react-test-renderer";

const [url, threadId] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId });
const errors = [];
const onError = (error) => errors.push(error.message);
const tick = () => new Promise((resolve) => setTimeout(resolve, 10));
let runtime, submit, steerAway;
let mounted = false;
let runs = 0;
agent.subscribe({ onRunFinalized: () => void runs++ });

function Hooks() {
  submit = useAgUiSubmitInterruptResponses();
  steerAway = useAgUiSteerAway();
  return null;
}

function Chat() {
  runtime = useAgUiRuntime({ agent, onError });
  useEffect(() => void (mounted = true), []);
  return createElement(AssistantRuntimeProvider, { runtime }, createElement(Hooks));
}

const messages = () => runtime.thread.getState().messages;
const message = (index) => runtime.thread.getMessageByIndex((index + messages().length) % messages().length);
const interrupts = () => runtime.unstable_getPendingInterrupts();

function openCalls() {
  return messages().flatMap(({ content }, index) =>
    content
      .filter((part) => part.type === "tool-call" && part.result === undefined)
      .map((part) => message(index).getMessagePartByToolCallId(part.toolCallId)),
  );
}

const commands = {
  say: (text) => runtime.thread.append(text),
  reload: () => message(-1).reload(),
  steerAway: (text) => steerAway(text),
  async decide(verdicts) {
    for (const [index, call] of openCalls().entries()) {
      await call.respondToToolApproval({ approved: verdicts[index] });
    }
  },
  answer: (payload) => submit(interrupts().map(({ id }) => ({ interruptId: id, status: "resolved", payload }))),
  edit([index, text]) {
    const { composer } = message(index);
    composer.beginEdit();
    composer.setText(text);
    composer.send();
  },
  sayWithTool(text) {
    const tools = { pick_colour: { description: "Pick.", parameters: { type: "object" }, type: "human" } };
    runtime.registerModelContextProvider({ getModelContext: () => ({ system: "Be brief.", tools }) });
    runtime.thread.append(text);
  },
  giveResult: (result) => openCalls()[0].addToolResult(result),
};

create(createElement(Chat));
while (!mounted) await tick();

for await (const line of createInterface({ input: process.stdin })) {
  const [name, argument] = JSON.parse(line);
  const before = runs;
  try {
    await commands[name](argument);
  } catch (error) {
    // A failed run both rejects and is reported to `onError`.
    if (!errors.includes(error.message)) onError(error);
  }
  do await tick();
  while (!errors.length && (runs === before || runtime.thread.getState().isRunning));
  const parts = messages().flatMap(({ content }) => content);
  const shown = parts.map((part) => (part.type === "tool-call" ? [part.toolName, part.result ?? null] : (part.text ?? part.name)));
  console.log(JSON.stringify({ shown, interrupts: interrupts().length, errors: errors.splice(0) }));
}
