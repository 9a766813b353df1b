import { type MouseEvent, type SyntheticEvent, useState } from "react";

import { hasRounded, same, showValue } from "../json.js";
import type { Answer, Approval } from "../types.js";
import { Asker } from "./Asker.js";
import { changes, type Seen, useDraft } from "./drafts.js";
import { Field } from "./Field.js";
import { Plan, stepsOf } from "./Plan.js";
import { meanwhile, standing, takesSeveral, turn } from "./people.js";
import { fieldSchema } from "./schemas.js";
import { Problem, Visible } from "./Visible.js";

interface Props {
  approval: Approval;
  /** The approval's address in the inbox. */
  inbox: string;
  onAnswer: (answer: Answer) => void;
  /** Given for a call in the background, which no new message takes back. */
  onWithdraw?: (reason?: string) => void;
}

/** What will happen, in words and as a form, with Approve and Reject. It fits any tool. */
export function ApprovalCard({ approval, inbox, onAnswer, onWithdraw }: Props) {
  const { args, decisions, parameters, canDecide, hasVoted } = approval;
  const { draft = args, setDraft, outdated, review } = useDraft(approval);
  const [remember, setRemember] = useState(false);
  const [refusal, setRefusal] = useState<"Reject" | "Withdraw">();
  const [reason, setReason] = useState("");

  const steps = stepsOf(approval);
  const isEdited = !same(draft, args);
  // An interrupt's numbers are rounded, until the approval has been read from the API.
  const isExact = !hasRounded([args, approval.preview]);
  const mayApprove = canDecide && isExact && decisions.includes("approve");
  const isApprover = canDecide || hasVoted;
  const mayEdit = isApprover && isExact && decisions.includes("edit");
  const mayReject = isApprover && decisions.includes("reject");

  function approve({ currentTarget, detail }: MouseEvent<HTMLButtonElement>) {
    // The second click of a double click was aimed at whatever was on screen before.
    if (detail > 1 || !currentTarget.form?.reportValidity()) return;
    onAnswer({ approved: true, ...(isEdited && { editedArgs: draft }), remember });
  }

  // Enter in a field submits the form, so submitting never approves.
  function submit(event: SyntheticEvent) {
    event.preventDefault();
    const why = reason.trim() || undefined;
    if (refusal === "Withdraw" && onWithdraw) onWithdraw(why);
    else if (refusal) onAnswer({ approved: false, ...(why && { reason: why }) });
  }

  return (
    <form
      className="hitl-card"
      data-approval={approval.id}
      aria-label={approval.description}
      tabIndex={-1}
      onSubmit={submit}
    >
      <header>
        <span className="hitl-badge">
          <Visible text={turn(approval)} />
        </span>
        {approval.escalated && <span className="hitl-badge">Escalated</span>}
        <Asker {...approval} />
        <code>{approval.toolName}</code>
      </header>
      <div className="hitl-title" data-stale={isEdited}>
        <h2>
          <Visible text={approval.description} />
        </h2>
        {isEdited && <small>As proposed, without your changes</small>}
      </div>
      {approval.why && (
        <p>
          <Visible text={approval.why} />
        </p>
      )}
      <Signatures rules={approval.rules} />
      <Preview preview={approval.preview} isStale={isEdited} />

      <fieldset
        key={String(isExact)}
        className="hitl-fields"
        disabled={!mayEdit || !!refusal || !!outdated}
      >
        {Object.keys(args).map((name) => {
          const onChange = (value: unknown) => setDraft({ ...draft, [name]: value });
          if (steps && name === "steps") {
            return <Plan key={name} steps={steps} kept={draft.steps} onChange={onChange} />;
          }
          const schema = fieldSchema(parameters, name);
          return <Field key={name} {...{ name, schema, onChange }} value={draft[name]} />;
        })}
      </fieldset>
      {approval.editedBy && (
        <small>
          Edited by <Visible text={approval.editedBy} />
        </small>
      )}

      {onWithdraw && (
        <div className="hitl-meanwhile">
          <small>{meanwhile(approval)}</small>
          {isApprover && !refusal && (
            <button type="button" className="hitl-skip" onClick={() => setRefusal("Withdraw")}>
              Withdraw…
            </button>
          )}
        </div>
      )}

      {!isExact && (
        <p className="hitl-notice" role="status">
          The digits of a long number have not loaded yet.{" "}
          <a href={inbox} target="_blank" rel="noreferrer">
            Open it in the inbox
          </a>
        </p>
      )}
      {outdated ? (
        <EditNotice approval={approval} seen={outdated} />
      ) : (
        <Problem text={approval.problem} />
      )}
      {refusal && (
        <label className="hitl-field">
          <span>Tell the agent why (optional)</span>
          {/* biome-ignore lint/a11y/noAutofocus: the person has just asked for this field. */}
          <input value={reason} onChange={({ target }) => setReason(target.value)} autoFocus />
        </label>
      )}

      {outdated ? (
        // No button here decides, so a click that was on its way cannot approve the new values.
        <footer key="review">
          <button type="button" onClick={review}>
            Review the new values
          </button>
        </footer>
      ) : refusal ? (
        <footer key="reject">
          <button type="button" onClick={() => setRefusal(undefined)}>
            Back
          </button>
          <button type="submit" className="hitl-danger">
            {refusal}
          </button>
        </footer>
      ) : (
        <footer key="approve">
          {approval.canRemember && mayApprove && (
            <label className="hitl-check hitl-remember">
              <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
              Don’t ask again in this chat
            </label>
          )}
          {/* Whoever may not decide their own request can still take it back. */}
          {!isApprover && (
            <button type="button" onClick={() => setRefusal("Withdraw")}>
              Withdraw…
            </button>
          )}
          {mayReject && (
            <button type="button" onClick={() => setRefusal("Reject")}>
              Reject…
            </button>
          )}
          {(mayApprove || (mayEdit && (canDecide || isEdited))) && (
            <button
              type="button"
              className="hitl-primary"
              disabled={(!mayApprove && !isEdited) || (!!steps && same(draft.steps, []))}
              onClick={approve}
            >
              {isEdited ? "Approve with changes" : "Approve"}
            </button>
          )}
        </footer>
      )}
    </form>
  );
}

/** Who has signed and who is missing, for each rule. A call that takes one yes shows nothing. */
function Signatures({ rules = [] }: Pick<Approval, "rules">) {
  if (!takesSeveral(rules)) return null;
  return (
    <ul className="hitl-signatures" aria-label="Signatures">
      {rules.map((rule, position) => (
        <li key={position} data-met={rule.missing === 0}>
          <strong>
            {rule.quorum - rule.missing} of {rule.quorum}
          </strong>
          <Visible text={standing(rule)} />
        </li>
      ))}
    </ul>
  );
}

function Preview({ preview, isStale }: { preview: Approval["preview"]; isStale: boolean }) {
  if (!preview) return null;
  const isText = typeof preview === "string";
  const staleLabel = isText ? "Without your changes" : "After, without your changes";
  return (
    <div className="hitl-preview">
      {!isText && (
        <p>
          <small>Now</small>
          <Visible text={showValue(preview.before)} />
        </p>
      )}
      <p data-stale={isStale} data-after={!isText}>
        {(isStale || !isText) && <small>{isStale ? staleLabel : "After"}</small>}
        <Visible text={isText ? preview : showValue(preview.after)} />
      </p>
    </div>
  );
}

/** Says who changed what while the card was open. */
function EditNotice({ approval, seen }: { approval: Approval; seen: Seen }) {
  const unsent = changes(seen.args, seen.draft ?? seen.args);
  const lines = [
    `${approval.editedBy ?? "Someone"} edited this call while you had it open.`,
    ...changes(seen.args, approval.args),
    ...(unsent.length ? ["Your own changes were not applied:", ...unsent] : []),
  ];
  return (
    <p className="hitl-notice" role="alert">
      <Visible text={lines.join("\n")} />
    </p>
  );
}
