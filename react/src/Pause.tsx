import "./approvals.css";

import { useEffect, useState } from "react";

import { ApprovalCard } from "./ApprovalCard";
import { revisionOf, useDecision, useHasSeveralCards } from "./decisions";
import { Visible } from "./exact";
import { QuestionCard } from "./QuestionCard";
import { verdict } from "./Receipt";
import type { Answer, Approval, CardProps } from "./types";

/** One open approval or question, until it is answered here or anywhere else. */
export function Pause({ approval, onAnswer }: CardProps) {
  const { present, decision, isGone, problem, decide } = useDecision(approval);
  // An answer that leaves the call waiting brings a new object, which opens the card again.
  const [answered, setAnswered] = useState<Approval>();
  const isSent = answered === approval;
  const hasSeveralCards = useHasSeveralCards();

  function answerHook(answer: Answer) {
    setAnswered(approval);
    onAnswer?.(answer);
  }

  // CopilotKit holds answers back until every card has one, and a held "no" would stop nothing.
  // It also keeps a card from being answered while the one above waits for other people.
  // And the hook's answer counts for the revision that the hook was given, not for a later one.
  const skipsHook = hasSeveralCards || revisionOf(present) !== revisionOf(approval);

  // CopilotKit waits for the hook's answer even when the decision was made outside it.
  // The first decision stands, so this late one only releases the hook and fetches the result.
  useEffect(() => {
    if (decision && onAnswer && !isSent) answerHook({ approved: false });
  });

  const ending =
    (decision && verdict(decision)) ||
    // The hook stays unanswered: its run would store the deleted conversation again.
    (isGone && "This request no longer exists. Reload to go on.") ||
    (isSent && "Sending your answer…");
  if (ending) {
    return (
      <p className="card settled">
        <Visible text={present.description} />
        <small>
          <Visible text={ending} />
        </small>
      </p>
    );
  }
  const Card = approval.kind === "question" ? QuestionCard : ApprovalCard;
  return (
    <Card
      key={revisionOf(present)}
      approval={{ ...present, problem: problem ?? present.problem }}
      onAnswer={skipsHook ? decide : onAnswer && answerHook}
    />
  );
}
