import "./approvals.css";

import { useEffect, useState } from "react";

import { ApprovalCard } from "./ApprovalCard";
import { hasSeveralCards, useDecision } from "./decisions";
import { Visible } from "./exact";
import { QuestionCard } from "./QuestionCard";
import { verdict } from "./Receipt";
import type { Answer, Approval, CardProps } from "./types";

/** One open approval or question, until it is answered here or anywhere else. */
export function Pause({ approval, onAnswer }: CardProps) {
  const { decision, isGone, problem, decide } = useDecision(approval.id);
  // A refused answer brings the same id back in a new object, which opens the card again.
  const [answered, setAnswered] = useState<Approval>();
  const isSent = answered === approval;

  function answerHook(answer: Answer) {
    setAnswered(approval);
    onAnswer?.(answer);
  }

  // CopilotKit holds answers back until every card has one, and a held "no" would stop nothing.
  const send = (answer: Answer) => (hasSeveralCards() ? decide(answer) : answerHook(answer));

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
        <Visible text={approval.description} />
        <small>{ending}</small>
      </p>
    );
  }
  const Card = approval.kind === "question" ? QuestionCard : ApprovalCard;
  return (
    <Card
      approval={{ ...approval, problem: problem ?? approval.problem }}
      onAnswer={onAnswer && send}
    />
  );
}
