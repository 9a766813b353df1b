import type { Approval, ApprovalRequest, Decision } from "../types.js";
import type { ApprovalRecord, Reply } from "./api.js";
import type { Asked } from "./dialects.js";
import { type Failure, IN_DOUBT, NOT_RECORDED, NOT_SENT } from "./wording.js";

/** One request, from the run that brought it until the next run ends, or for its whole wait. */
export class Card {
  /** `taken` means that the service has the answer, and its run is in progress. */
  status: ApprovalRequest["status"] | "taken" = "open";
  decision?: Decision;
  /** Why the last answer from this page did not count. */
  problem?: string;
  /** Whether a run has been started to fetch what came of the decision. */
  isFollowedUp = false;
  private record?: Approval;
  /** The approval as it was when this page last answered. */
  private answered?: { approval: Approval; wasOnline: boolean };
  /** Only a request after this one can say what came of an answer that was not confirmed. */
  private doubtedAt?: number;
  private sent = 0;
  private shown = 0;

  constructor(readonly asked: Asked) {}

  get approval(): Approval {
    const present = this.record ?? this.asked.approval;
    return this.problem ? { ...present, problem: this.problem } : present;
  }

  /** Takes in the reply to a request that reads or decides the approval. */
  async update(request: Promise<Reply<ApprovalRecord>>) {
    const turn = ++this.sent;
    const reply = await request;
    if (reply.problem !== undefined) {
      // By its code, because a proxy that lacks this route also answers 404.
      if (reply.code === "not_found") this.status = "gone";
      return reply;
    }
    const { body } = reply;
    if (body.status !== "pending") {
      const signers = body.votes.map(({ by }) => by);
      const signedBy = signers.length > 1 ? signers : undefined;
      this.decision = { ...body, signedBy, edited: Boolean(body.originalArgs) };
      if (this.status !== "taken") this.status = "decided";
    }
    if (this.doubtedAt !== undefined && turn > this.doubtedAt) {
      this.problem = this.hasMoved(body) ? undefined : NOT_RECORDED;
    }
    if (turn > this.shown) [this.shown, this.record] = [turn, body];
    return reply;
  }

  send() {
    this.answered = { approval: this.approval, wasOnline: navigator.onLine };
    [this.status, this.problem, this.doubtedAt] = ["sending", undefined, undefined];
  }

  /** The answer brought no verdict. Only say that it did not count if that is certain. */
  lose(failure?: Failure) {
    const isUnsent = this.status === "sending" && !this.answered?.wasOnline && !navigator.onLine;
    if (failure?.isRefusal) return this.reopen(`Your answer was not taken. ${failure.problem}`);
    if (isUnsent) return this.reopen(NOT_SENT);
    this.doubtedAt = this.sent;
    this.reopen(IN_DOUBT);
  }

  /** Opens it for another answer, unless it has been decided meanwhile. */
  reopen(problem?: string) {
    if (this.status !== "sending" && this.status !== "taken") return;
    this.status = this.decision ? "decided" : "open";
    this.problem = problem;
  }

  /** Whether it is decided, signed or edited since the answer, which the card then shows. */
  private hasMoved({ status, hasVoted, revision = 0 }: ApprovalRecord) {
    const before = this.answered?.approval;
    const isSigned = hasVoted && !before?.hasVoted;
    return status !== "pending" || isSigned || revision !== (before?.revision ?? 0);
  }
}
