import { useState } from "react";

import { runtimeUrl } from "../session";
import { ArgumentField } from "./ArgumentField";
import { asJson, hasRounded, Visible } from "./exact";
import { Problem } from "./Problem";
import type { Approval, Args, CardProps } from "./types";

// By approval id. A refused edit comes back as a new card, which must not show the old values.
const drafts = new Map<string, Args>();

/** What will happen, in words and as a form, with Approve and Reject. It fits any tool. */
export function ApprovalCard({ approval, onAnswer }: CardProps) {
  const { id, args, decisions, parameters, canDecide } = approval;
  const [draft, setDraft] = useState(drafts.get(id) ?? args);
  const [remember, setRemember] = useState(false);
  const [isRejecting, setIsRejecting] = useState(false);
  const [reason, setReason] = useState("");

  const isEdited = JSON.stringify(draft) !== JSON.stringify(args);
  const isExact = !hasRounded([args, approval.preview]);
  const isDraftExact = isExact && !hasRounded(draft);
  const mayApprove = canDecide && isExact && decisions.includes("approve");
  const mayEdit = canDecide && isExact && decisions.includes("edit");
  // Whoever may not decide their own request can still take it back.
  const mayReject = !canDecide || decisions.includes("reject");
  const rejectLabel = canDecide ? "Reject" : "Withdraw";

  function edit(name: string, value: unknown) {
    const edited = { ...draft, [name]: value };
    drafts.set(id, edited);
    setDraft(edited);
  }

  function approve({ currentTarget }: React.MouseEvent<HTMLButtonElement>) {
    if (!currentTarget.form?.reportValidity()) return;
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
        <span className="badge">{canDecide ? "Needs your approval" : waitingFor(approval)}</span>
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
      <Preview preview={approval.preview} isStale={isEdited} />

      <fieldset className="fields" disabled={!onAnswer || !mayEdit || isRejecting}>
        {Object.keys(args).map((name) => (
          <ArgumentField
            key={name}
            name={name}
            schema={parameters.properties?.[name] ?? {}}
            value={draft[name]}
            onChange={(value) => edit(name, value)}
          />
        ))}
      </fieldset>

      {!isDraftExact && (
        <p className="problem" role="alert">
          A number here has more digits than this card can keep.{" "}
          <a href={`${runtimeUrl}/inbox#pending/${id}`} target="_blank">
            Open it in the inbox
          </a>
        </p>
      )}
      <Problem text={approval.problem} />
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

function waitingFor({ approverRoles, approverUsers }: Approval): string {
  const roles = approverRoles.map((role) => `someone else in ${role}`);
  return `Waiting for ${[...roles, ...approverUsers].join(" or ")}`;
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
