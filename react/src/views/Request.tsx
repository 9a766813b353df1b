import type { ApprovalRequest, BackgroundRequest } from "../types.js";
import { ApprovalCard } from "./ApprovalCard.js";
import { verdict } from "./people.js";
import { QuestionCard } from "./QuestionCard.js";
import { Visible } from "./Visible.js";

interface Props {
  request: ApprovalRequest | BackgroundRequest;
  serviceUrl: string;
}

/** A request's card, or a line in its place once it has an answer. */
export function Request({ request, serviceUrl }: Props) {
  const { approval, status, decision, answer } = request;
  const onWithdraw = "withdraw" in request ? request.withdraw : undefined;
  if (status === "open" && approval.kind === "question") {
    return <QuestionCard approval={approval} onAnswer={answer} />;
  }
  if (status === "open") {
    const inbox = `${serviceUrl}/inbox#pending/${approval.id}`;
    const props = { approval, inbox, onWithdraw };
    return <ApprovalCard key={approval.revision ?? 0} {...props} onAnswer={answer} />;
  }
  // The description is of the proposal, which an edit may have replaced.
  const isDescribed = status === "gone" || (decision && !decision.edited);
  return (
    <p className="hitl-card hitl-settled" role="status">
      <Visible text={isDescribed ? approval.description : approval.toolName} />
      <small>
        {status === "gone" ? (
          "This request no longer exists. Reload to go on."
        ) : (
          <Visible text={decision ? verdict(decision) : "Sending your answer…"} />
        )}
      </small>
    </p>
  );
}
