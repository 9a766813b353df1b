// Mount one of the two components. The service sees which, and pauses in that hook's dialect.
import { useAgent, useHumanInTheLoop, useInterrupt } from "@copilotkit/react-core/v2";
import { z } from "zod";

import { Pause } from "./Pause";
import type { Approval } from "./types";

export function ViaHumanInTheLoop() {
  useHumanInTheLoop({
    name: "confirm_changes",
    parameters: z.object({ approval: z.any() }),
    render: ({ args, respond }) =>
      args.approval ? <Pause approval={args.approval} onAnswer={respond} /> : null,
  });
  return null;
}

export function ViaInterrupt() {
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map(({ id, metadata }) => (
          <Pause
            key={id}
            approval={metadata?.approval as Approval}
            onAnswer={(answer) => resolve(answer, id)}
          />
        ))}
      </>
    ),
  });
  return null;
}

/** Whether the agent is paused for a person, under either hook. */
export function useIsWaiting(): boolean {
  const { messages, pendingInterrupts, isRunning } = useAgent().agent;
  const answered = new Set(messages.map((each) => each.role === "tool" && each.toolCallId));
  const hasOpenCard = messages
    .flatMap((each) => (each.role === "assistant" && each.toolCalls) || [])
    .some((call) => call.function.name === "confirm_changes" && !answered.has(call.id));
  return !isRunning && (hasOpenCard || pendingInterrupts.length > 0);
}
