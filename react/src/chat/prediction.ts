import { parse } from "partial-json";

import { isRecord } from "../json.js";
import type { Agent, Subscriber } from "./copilotkit.js";

interface Prediction {
  state_key: string;
  tool: string;
  tool_argument?: string;
}

/** Applies `PredictState`: a call's argument shows in the state while the model writes it. */
export function predictor(own: Agent): Subscriber {
  let predictions: Prediction[] = [];
  /** The values that guesses have replaced, until the service sends the whole state. */
  const replaced = new Map<string, unknown>();

  return {
    onCustomEvent({ event, agent }) {
      if (agent === own && event.name === "PredictState" && Array.isArray(event.value)) {
        predictions = [...predictions, ...event.value.filter(isPrediction)];
      }
    },
    onToolCallArgsEvent({ event, agent, state, toolCallName, toolCallBuffer }) {
      const wanted = predictions.filter(({ tool }) => tool === toolCallName);
      if (agent !== own || wanted.length === 0) return;
      // The buffer lacks the piece that has just come.
      const args = readPartial(toolCallBuffer + event.delta);
      const next = { ...state };
      for (const { state_key: key, tool_argument: argument } of wanted) {
        const guess = argument ? args?.[argument] : args;
        if (guess === undefined) continue;
        if (!replaced.has(key)) replaced.set(key, state?.[key]);
        next[key] = guess;
      }
      return { state: next };
    },
    onStateSnapshotEvent({ agent }) {
      if (agent === own) replaced.clear();
    },
    onRunInitialized({ agent }) {
      if (agent !== own) return;
      predictions = [];
      replaced.clear();
    },
    // A stream that broke off leaves half a guess, which the next run would send up as the state.
    onRunFinalized({ agent, input, state }) {
      if (agent !== own || input.threadId !== own.threadId || replaced.size === 0) return;
      return { state: { ...state, ...Object.fromEntries(replaced) } };
    },
  };
}

const isPrediction = (value: unknown): value is Prediction =>
  isRecord(value) && typeof value.state_key === "string" && typeof value.tool === "string";

function readPartial(json: string) {
  try {
    const args: unknown = parse(json);
    return isRecord(args) ? args : undefined;
  } catch {
    return undefined;
  }
}
