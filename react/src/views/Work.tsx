import { type CallStep, isOpen, type Step } from "../chat/work.js";
import { isRecord } from "../json.js";
import { Outcome, Underway } from "./Outcome.js";
import { Visible } from "./Visible.js";

type Props = Pick<CallStep, "name" | "arguments" | "status"> & { steps: Step[] };

/** A sub-agent's task and its steps so far, which may hand tasks on in turn. */
export function Work({ name, arguments: json, status, steps }: Props) {
  // Its last words are the call's result, which the receipt has.
  const shown = status === "done" && steps.at(-1)?.type === "text" ? steps.slice(0, -1) : steps;
  const isAtWork =
    isOpen({ status }) && !steps.some((step) => step.type === "call" && isOpen(step));
  return (
    <details className="hitl-work" open>
      <summary>
        <strong>
          Task for <Visible text={name} />
        </strong>{" "}
        <Visible text={taskIn(json)} />
      </summary>
      <ol>
        {shown.map((step) => (
          <li key={step.id}>
            {step.type === "text" ? <Visible text={step.text} /> : <Call {...step} />}
          </li>
        ))}
        {isAtWork && (
          <li>
            <Underway name={name} />
          </li>
        )}
      </ol>
    </details>
  );
}

function Call(call: CallStep) {
  const { steps } = call;
  return (
    <>
      {steps && <Work {...call} steps={steps} />}
      {isOpen(call) ? !steps && <Underway {...call} /> : <Outcome {...call} />}
    </>
  );
}

function taskIn(json = "") {
  try {
    const args: unknown = JSON.parse(json);
    return isRecord(args) && typeof args.task === "string" ? args.task : "";
  } catch {
    return "";
  }
}
