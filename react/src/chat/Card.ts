import type { Approval, ApprovalRequest, Decision } from "../types.js";
import type { ApprovalRecord, Reply } from "./api.js";
import type { Asked } from "./dialects.js";

/** One request, from the run that brought it until the next run ends. */
export class Card {
  /** `taken` means that the service has the answer, and its run is in progress. */
  status: ApprovalRequest["status"] | "taken" = "open";
  decision?: Decision;
  /** Why the last answer from this page did not count. */
  problem?: string;
  /** Whether a run has been started to fetch what came of the decision. */
  isFollowedUp = false;
  private record?: Approval;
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
    if (turn > this.shown) [this.shown, this.record] = [turn, body];
    return reply;
  }

  /** Opens it for another answer, unless it has been decided meanwhile. */
  reopen(problem?: string) {
    if (this.status !== "sending" && this.status !== "taken") return;
    this.status = this.decision ? "decided" : "open";
    this.problem = problem;
  }
}
