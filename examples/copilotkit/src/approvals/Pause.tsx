import "./approvals.css";

import { useEffect, useState } from "react";

import { ApprovalCard } from "./ApprovalCard";
import { useDecision } from "./decisions";
import { QuestionCard } from "./QuestionCard";
import { verdict } from "./Receipt";
import type { Answer, Approval, CardProps } from "./types";

/** One open approval or question, until it is answered here or anywhere else. */
export function Pause({ approval, onAnswer }: CardProps) {
  const decision = useDecision(approval.id);
  // A refused answer brings the same id back in a new object, which opens the card again.
  const [answered, setAnswered] = useState<Approval>();
  const isSent = answered === approval;

  const send =
    onAnswer &&
    ((answer: Answer) => {
      setAnswered(approval);
      onAnswer(answer);
    });

  // CopilotKit waits for this page's answer even when the inbox or another tab has decided.
  // The first decision stands, so this late one only releases the hook and fetches the result.
  useEffect(() => {
    if (decision && !isSent) send?.({ approved: false });
  });

  if (decision || isSent) {
    return (
      <p className="card settled">
        {approval.description}
        <small>{decision ? verdict(decision) : "Your answer is noted"}</small>
      </p>
    );
  }
  const Card = approval.kind === "question" ? QuestionCard : ApprovalCard;
  return <Card approval={approval} onAnswer={send} />;
}
