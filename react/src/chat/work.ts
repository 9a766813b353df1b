// What the messages say of sub-agents, and of the calls that the chat has gone on without.
import type { Decision } from "../types.js";
import type { Message } from "./copilotkit.js";

/** What the service says of a call beside its result. */
export interface Standing {
  status?: string;
  approval?: Decision & { id: string };
  /** The call that was already waiting, and that stands for this one. */
  joined?: string;
  background?: boolean;
}

export interface CallStep extends Standing {
  type: "call";
  id: string;
  name: string;
  arguments?: string;
  result?: string;
  progress?: unknown;
  /** The work of the sub-agent that this call handed a task to. */
  steps?: Step[];
}

export type Step = CallStep | { type: "text"; id: string; text: string };

/** An open call of the chat's own agent, with the approvals that it waits for. */
export interface BackgroundCall {
  toolCallId: string;
  approvalIds: string[];
}

export const isOpen = ({ status = "" }: Standing) =>
  ["waiting", "ready", "running", "delegated"].includes(status);

/** A streamed result has none of this, until the next snapshot brings it. */
export const standingOf = (result?: Message): Standing => result?.metadata ?? {};

const workIn = (message?: Message) =>
  message?.role === "activity" && message.activityType === "subagent_work"
    ? (message.content as { status: string; steps: Step[] })
    : undefined;

/** The work of the sub-agent that a call handed a task to. Other calls have none. */
export const workOn = (messages: readonly Message[], toolCallId: string) =>
  workIn(messages.find(({ id }) => id === `work-${toolCallId}`));

const callsAmong = (steps: Step[] = []): CallStep[] =>
  steps.flatMap((step) => (step.type === "call" ? [step, ...callsAmong(step.steps)] : []));

/** Whether a call has a result, be it the agent's own or a sub-agent's. */
export const hasResult = (messages: readonly Message[], toolCallId: string) =>
  messages.some((each) =>
    each.role === "tool"
      ? each.toolCallId === toolCallId
      : callsAmong(workIn(each)?.steps).some((call) => call.id === toolCallId && !isOpen(call)),
  );

/** The ids of the results that have taken the place of an interim one. */
export const lateResults = (messages: readonly Message[]) =>
  messages
    .filter((each) => each.role === "tool" && standingOf(each).background)
    .flatMap((result) => (isOpen(standingOf(result)) ? [] : [result.id]));

export function backgroundCalls(messages: readonly Message[]): BackgroundCall[] {
  return messages.flatMap((result) => {
    const standing = standingOf(result);
    if (result.role !== "tool" || !standing.background || !isOpen(standing)) return [];
    const { toolCallId } = result;
    const calls = [standing, ...callsAmong(workOn(messages, toolCallId)?.steps)];
    const approvalIds = calls.flatMap(({ approval }) =>
      approval?.status === "pending" ? [approval.id] : [],
    );
    return [{ toolCallId, approvalIds }];
  });
}
