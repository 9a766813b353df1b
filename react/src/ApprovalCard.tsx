import { useState } from "react";

import { session } from "./session";
import { ArgumentField } from "./ArgumentField";
import { EditNotice, same, useDraft } from "./edits";
import { asJson, hasRounded, Visible } from "./exact";
import { Problem } from "./Problem";
import { Signatures, turn } from "./Signatures";
import type { Approval, CardProps } from "./types";

/** What will happen, in words and as a form, with Approve and Reject. It fits any tool. */
export function ApprovalCard({ approval, onAnswer }: CardProps) {
  const { id, args, decisions, parameters, canDecide, hasVoted } = approval;
  const { draft, setDraft, outdated, review } = useDraft(approval);
  const [remember, setRemember] = useState(false);
  const [isRejecting, setIsRejecting] = useState(false);
  const [reason, setReason] = useState("");

  const isEdited = !same(draft, args);
  const isExact = !hasRounded([args, approval.preview]);
  const isDraftExact = isExact && !hasRounded(draft);
  const mayApprove = canDecide && isExact && decisions.includes("approve");
  const isApprover = canDecide || hasVoted;
  const mayEdit = isApprover && isExact && decisions.includes("edit");
  // Whoever may not decide their own request can still take it back.
  const mayReject = !isApprover || decisions.includes("reject");
  const rejectLabel = isApprover ? "Reject" : "Withdraw";

  function approve({ currentTarget, detail }: React.MouseEvent<HTMLButtonElement>) {
    // The second click of a double click was aimed at whatever was on screen before.
    if (detail > 1 || !currentTarget.form?.reportValidity()) return;
    onAnswer?.({ approved: true, editedArgs: isEdited ? draft : undefined, remember });
  }

  // Enter in a field submits the form, so submitting never approves.
  function submit(event: React.SyntheticEvent) {
    event.preventDefault();
    if (isRejecting) onAnswer?.({ approved: false, reason: reason.trim() || undefined });
  }

  return (
    <form className="card" aria-label={approval.description} onSubmit={submit}>
      <header>
        <span className="badge">
          <Visible text={turn(approval)} />
        </span>
        {approval.escalated && <span className="badge">Escalated</span>}
        <code>{approval.toolName}</code>
      </header>
      <h3>
        <Visible text={approval.description} />
      </h3>
      {approval.why && (
        <p>
          <Visible text={approval.why} />
        </p>
      )}
      <Signatures rules={approval.rules} />
      <Preview preview={approval.preview} isStale={isEdited} />

      <fieldset className="fields" disabled={!onAnswer || !mayEdit || isRejecting || !!outdated}>
        {Object.keys(args).map((name) => (
          <ArgumentField
            key={name}
            name={name}
            schema={parameters.properties?.[name] ?? {}}
            value={draft[name]}
            onChange={(value) => setDraft({ ...draft, [name]: value })}
          />
        ))}
      </fieldset>
      {approval.editedBy && (
        <small>
          Edited by <Visible text={approval.editedBy} />
        </small>
      )}

      {!isDraftExact && (
        <p className="problem" role="alert">
          A number here has more digits than this card can keep.{" "}
          <a href={`${session.runtimeUrl}/inbox#pending/${id}`} target="_blank">
            Open it in the inbox
          </a>
        </p>
      )}
      {outdated ? (
        <EditNotice approval={approval} seen={outdated} />
      ) : (
        <Problem text={approval.problem} />
      )}
      {isRejecting && (
        <label className="field">
          <span>Tell the agent why (optional)</span>
          <input value={reason} onChange={({ target }) => setReason(target.value)} autoFocus />
        </label>
      )}

      {!onAnswer ? (
        <footer>One moment…</footer>
      ) : outdated ? (
        // No button here decides, so a click that was on its way cannot approve the new values.
        <footer key="review">
          <button type="button" onClick={review}>
            Review the new values
          </button>
        </footer>
      ) : isRejecting ? (
        <footer key="reject">
          <button type="button" onClick={() => setIsRejecting(false)}>
            Back
          </button>
          <button className="danger">{rejectLabel}</button>
        </footer>
      ) : (
        <footer key="approve">
          {approval.canRemember && mayApprove && (
            <label className="remember">
              <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
              Don’t ask again in this chat
            </label>
          )}
          {mayReject && (
            <button type="button" onClick={() => setIsRejecting(true)}>
              {rejectLabel}…
            </button>
          )}
          {(mayApprove || (mayEdit && (canDecide || isEdited))) && (
            <button
              type="button"
              className="primary"
              disabled={!isDraftExact || (!mayApprove && !isEdited)}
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

function Preview({ preview, isStale }: { preview: Approval["preview"]; isStale: boolean }) {
  if (!preview) return null;
  const text = (value: unknown) => (
    <Visible text={typeof value === "string" ? value : asJson(value)} />
  );
  return (
    <div className="preview">
      {typeof preview === "string" ? (
        <p>{text(preview)}</p>
      ) : (
        <>
          <p>
            <small>Now</small>
            {text(preview.before)}
          </p>
          <p className="after" data-stale={isStale}>
            <small>{isStale ? "After, without your changes" : "After"}</small>
            {text(preview.after)}
          </p>
        </>
      )}
    </div>
  );
}
