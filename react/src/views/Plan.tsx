import { useState } from "react";

import { isRecord, same, showValue } from "../json.js";
import type { Approval } from "../types.js";
import { Visible } from "./Visible.js";

type Step = string | { description: string };

const isDescribed = (step: unknown) => isRecord(step) && typeof step.description === "string";

/** The steps, if the call is a plan: it may be edited, and `steps` lists what it will do. */
export function stepsOf({ args: { steps }, decisions }: Approval): Step[] | undefined {
  if (!decisions.includes("edit") || !Array.isArray(steps) || steps.length === 0) return;
  if (steps.every((step) => typeof step === "string") || steps.every(isDescribed)) return steps;
}

interface Props {
  steps: Step[];
  kept: unknown;
  onChange: (kept: Step[]) => void;
}

/** A checkbox for each step. The tool runs with those that stay ticked. */
export function Plan({ steps, kept, onChange }: Props) {
  // By position, because two steps may read the same.
  const [ticks, setTicks] = useState(() => {
    const left = Array.isArray(kept) ? [...kept] : [];
    return steps.map((step) => same(step, left[0]) && left.shift() !== undefined);
  });

  function toggle(position: number) {
    const next = ticks.with(position, !ticks[position]);
    setTicks(next);
    onChange(steps.filter((_, at) => next[at]));
  }

  return (
    <fieldset className="hitl-list hitl-plan">
      <legend>
        Steps: {ticks.filter(Boolean).length} of {steps.length} will run
      </legend>
      {steps.map((step, position) => (
        <label key={position} className="hitl-check">
          <input type="checkbox" checked={ticks[position]} onChange={() => toggle(position)} />
          <StepText step={step} />
        </label>
      ))}
    </fieldset>
  );
}

/** A step's other fields are approved too, so they are shown. */
function StepText({ step }: { step: Step }) {
  const { description, ...rest } = typeof step === "string" ? { description: step } : step;
  return (
    <span>
      <Visible text={description} />
      {Object.entries(rest).map(([name, value]) => (
        <small key={name}>
          <Visible text={`${name}: ${showValue(value)}`} />
        </small>
      ))}
    </span>
  );
}
