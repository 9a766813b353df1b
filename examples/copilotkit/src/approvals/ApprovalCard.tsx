import { useState } from "react";

import { ArgumentField } from "./ArgumentField";
import type { Approval, CardProps } from "./types";

/** What will happen, in words and as a form, with Approve and Reject. It fits any tool. */
export function ApprovalCard({ approval, onAnswer }: CardProps) {
  const { args, decisions, parameters, selfApproval } = approval;
  const [draft, setDraft] = useState(args);
  const [remember, setRemember] = useState(false);
  const [isRejecting, setIsRejecting] = useState(false);
  const [reason, setReason] = useState("");

  const isEdited = JSON.stringify(draft) !== JSON.stringify(args);
  const mayApprove = selfApproval && decisions.includes("approve");
  const mayEdit = selfApproval && decisions.includes("edit");
  // Whoever may not decide their own request can still take it back.
  const mayReject = !selfApproval || decisions.includes("reject");
  const rejectLabel = selfApproval ? "Reject" : "Withdraw";

  function submit(event: React.SyntheticEvent) {
    event.preventDefault();
    onAnswer?.(
      isRejecting
        ? { approved: false, reason: reason.trim() || undefined }
        : { approved: true, editedArgs: isEdited ? draft : undefined, remember },
    );
  }

  return (
    <form className="card" aria-label={approval.description} onSubmit={submit}>
      <header>
        <span className="badge">{selfApproval ? "Needs your approval" : waitingFor(approval)}</span>
        <code>{approval.toolName}</code>
      </header>
      <h3>{approval.description}</h3>
      {approval.why && <p>{approval.why}</p>}
      <Preview preview={approval.preview} isStale={isEdited} />

      <fieldset className="fields" disabled={!onAnswer || !mayEdit || isRejecting}>
        {Object.keys(args).map((name) => (
          <ArgumentField
            key={name}
            name={name}
            schema={parameters.properties?.[name] ?? {}}
            proposed={args[name]}
            onChange={(value) => setDraft({ ...draft, [name]: value })}
          />
        ))}
      </fieldset>

      {approval.problem && (
        <p className="problem" role="alert">
          {approval.problem}
        </p>
      )}
      {isRejecting && (
        <label className="field">
          <span>Tell the agent why (optional)</span>
          <input value={reason} onChange={({ target }) => setReason(target.value)} autoFocus />
        </label>
      )}

      {!onAnswer ? (
        <footer>Answer the card above first.</footer>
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
          {(mayApprove || mayEdit) && (
            <button className="primary" disabled={!mayApprove && !isEdited}>
              {isEdited ? "Approve with changes" : "Approve"}
            </button>
          )}
        </footer>
      )}
    </form>
  );
}

function waitingFor({ approverRoles }: Approval): string {
  return `Waiting for someone else${approverRoles.length ? ` in ${approverRoles.join(" or ")}` : ""}`;
}

function Preview({ preview, isStale }: { preview: Approval["preview"]; isStale: boolean }) {
  if (!preview) return null;
  const text = (value: unknown) =>
    typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return (
    <div className="preview">
      {typeof preview === "string" ? (
        <p>{preview}</p>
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
