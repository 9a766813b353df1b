import { Visible } from "./exact";
import { Problem } from "./Problem";
import type { CardProps } from "./types";

/** A question from the `ask_user` tool: its choices, or a text box if it has none. */
export function QuestionCard({ approval, onAnswer }: CardProps) {
  const { question, choices } = approval.args as { question: string; choices?: string[] | null };
  return (
    <form
      className="card"
      aria-label={question}
      action={(form) => onAnswer?.({ answer: String(form.get("answer")) })}
    >
      <header>
        <span className="badge question">Question</span>
      </header>
      <h3>
        <Visible text={question} />
      </h3>
      <Problem text={approval.problem} />
      <fieldset className="choices" disabled={!onAnswer}>
        {choices?.length ? (
          choices.map((answer) => (
            <button key={answer} type="button" onClick={() => onAnswer?.({ answer })}>
              <Visible text={answer} />
            </button>
          ))
        ) : (
          <>
            <input name="answer" aria-label="Your answer" required />
            <button className="primary">Answer</button>
          </>
        )}
        <button type="button" className="skip" onClick={() => onAnswer?.({ approved: false })}>
          Skip
        </button>
      </fieldset>
    </form>
  );
}
