import type { MouseEvent, SyntheticEvent } from "react";

import type { Answer, Approval, Args, Schema } from "../types.js";
import { Asker } from "./Asker.js";
import { useDraft } from "./drafts.js";
import { Field } from "./Field.js";
import { fieldSchema } from "./schemas.js";
import { Problem, Visible } from "./Visible.js";

interface Props {
  approval: Approval;
  onAnswer: (answer: Answer) => void;
}

/** A question: a form by its schema, or its choices, or else a text box. */
export function QuestionCard({ approval, onAnswer }: Props) {
  const { answerSchema: schema, args, description } = approval;
  const question = typeof args.question === "string" ? args.question : description;
  const choices = !schema && Array.isArray(args.choices) ? args.choices.map(String) : [];
  const { draft = schema ? blank(schema) : {}, setDraft } = useDraft(approval);
  const text = String(draft.text ?? "");

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    const filled = Object.entries(draft).filter(([, value]) => value !== undefined);
    onAnswer({ answer: schema ? Object.fromEntries(filled) : text });
  }

  // The second click of a double click was aimed at whatever was on screen before.
  const answering = (answer: Answer) => (click: MouseEvent) => click.detail > 1 || onAnswer(answer);

  return (
    <form
      className="hitl-card"
      data-approval={approval.id}
      aria-label={question}
      tabIndex={-1}
      onSubmit={submit}
    >
      <header>
        <span className="hitl-badge hitl-question">Question</span>
        <Asker {...approval} />
      </header>
      <h2>
        <Visible text={question} />
      </h2>
      {schema && (
        <div className="hitl-fields">
          {Object.keys(schema.properties ?? {}).map((name) => (
            <Field
              key={name}
              name={name}
              schema={fieldSchema(schema, name)}
              need={schema.required?.includes(name) ? "required" : "optional"}
              value={draft[name]}
              onChange={(value) => setDraft({ ...draft, [name]: value })}
            />
          ))}
        </div>
      )}
      <Problem text={approval.problem} />
      <footer className={schema ? undefined : "hitl-choices"}>
        {choices.map((answer, position) => (
          <button key={position} type="button" onClick={answering({ answer })}>
            <Visible text={answer} />
          </button>
        ))}
        {!schema && choices.length === 0 && (
          <input
            aria-label="Your answer"
            required
            value={text}
            onChange={({ target }) => setDraft({ text: target.value })}
          />
        )}
        {choices.length === 0 && (
          <button type="submit" className="hitl-primary">
            Answer
          </button>
        )}
        <button type="button" className="hitl-skip" onClick={answering({ approved: false })}>
          Skip
        </button>
      </footer>
    </form>
  );
}

/** The answer that an untouched form shows: defaults, and checkboxes that are not ticked. */
function blank(schema: Schema): Args {
  const fields = Object.keys(schema.properties ?? {}).map((name) => {
    const { type, items, default: given } = fieldSchema(schema, name);
    const unticked = type === "boolean" ? false : items?.enum && [];
    return [name, given ?? (schema.required?.includes(name) ? unticked : undefined)];
  });
  return Object.fromEntries(fields);
}
