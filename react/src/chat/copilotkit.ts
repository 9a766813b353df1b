// CopilotKit's types and page elements, as far as this package depends on them.
import type { useAgent, useCopilotKit } from "@copilotkit/react-core/v2";

export type Core = ReturnType<typeof useCopilotKit>["copilotkit"];
export type Agent = ReturnType<typeof useAgent>["agent"];
export type Message = Agent["messages"][number];
export type Interrupt = Agent["pendingInterrupts"][number];
export type Subscriber = Parameters<Agent["subscribe"]>[0];

export const CHAT = '[data-testid="copilot-chat"]';
export const CHAT_INPUT = 'textarea[data-testid="copilot-chat-textarea"]';

/** Unlike `crypto.randomUUID`, this also works on a page without HTTPS. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export const resultOf = (messages: readonly Message[], toolCallId: string) =>
  messages.find((each) => each.role === "tool" && each.toolCallId === toolCallId);

export const callsIn = (messages: readonly Message[]) =>
  messages.flatMap((each) => (each.role === "assistant" && each.toolCalls) || []);
