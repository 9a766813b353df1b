// The service asks in a `confirm_changes` call or in an interrupt, and is answered in kind.
import { readJson, writeJson } from "../json.js";
import type { Answer, Approval } from "../types.js";
import { callsIn, type Interrupt, type Message, newId } from "./copilotkit.js";

export const CONFIRM_TOOL = "confirm_changes";

/** A card as a run brought it. An answer under `id` counts for this `approval` alone. */
export interface Asked {
  id: string;
  isInterrupt: boolean;
  toolCallId: string;
  approval: Approval;
}

export function askedInMessages(messages: readonly Message[]): Asked[] {
  return callsIn(messages).flatMap(({ id, function: call }) => {
    if (call.name !== CONFIRM_TOOL) return [];
    try {
      const args = readJson(call.arguments) as { approval?: Approval; function_call_id: string };
      const { approval, function_call_id: toolCallId } = args;
      return approval ? [{ id, isInterrupt: false, toolCallId, approval }] : [];
    } catch {
      // The stream broke off in the middle of the card.
      return [];
    }
  });
}

export const isOurs = (interrupt: Interrupt) => Boolean(interrupt.metadata?.approval);

export const askedInInterrupts = (interrupts: readonly Interrupt[]): Asked[] =>
  interrupts.filter(isOurs).map(({ id, toolCallId = "", metadata }) => ({
    id,
    isInterrupt: true,
    toolCallId,
    approval: metadata?.approval as Approval,
  }));

/** What a run has to carry to give these answers. */
export function envelope(answers: [Asked, Answer][]) {
  const resume = answers
    .filter(([asked]) => asked.isInterrupt)
    .map(([{ id }, payload]) => ({ interruptId: id, status: "resolved" as const, payload }));
  const messages = answers
    .filter(([asked]) => !asked.isInterrupt)
    .map(([{ id }, answer]): Message => {
      return { id: newId(), role: "tool", toolCallId: id, content: writeJson(answer) };
    });
  return { resume: resume.length ? resume : undefined, messages };
}

/** Leaves out the results of `confirm_changes` calls, and with them every earlier answer. */
export function withoutAnswers(messages: readonly Message[]): Message[] {
  const calls = callsIn(messages).filter((call) => call.function.name === CONFIRM_TOOL);
  const ids = new Set(calls.map(({ id }) => id));
  return messages.filter((each) => each.role !== "tool" || !ids.has(each.toolCallId));
}
