import type { Api } from "./api.js";
import { Card } from "./Card.js";
import type { Ending } from "./Conversation.js";
import type { Agent } from "./copilotkit.js";
import { backgroundCalls, lateResults } from "./work.js";

const FIRST_WAIT_MS = 1_500;
const LONGEST_WAIT_MS = 60_000;

/**
 * The requests that the chat has gone on without. No run brings their cards: the messages name
 * them, and the approvals API has the rest.
 */
export class Background {
  private readonly known = new Map<string, Card>();
  private readonly gone = new Set<string>();
  /** The late results that the chat held when the last stream ended. */
  private seen = new Set<string>();
  private mayMissReport = false;
  private wait = FIRST_WAIT_MS;
  private notBefore = 0;

  constructor(
    private readonly agent: Agent,
    private readonly api: Api,
  ) {}

  /** Each card, with the call in the chat's messages that waits for it. */
  get cards() {
    return backgroundCalls(this.agent.messages).flatMap(({ toolCallId: chatCallId, approvalIds }) =>
      approvalIds.flatMap((id) => {
        const card = this.known.get(id);
        return card ? [{ card, chatCallId }] : [];
      }),
    );
  }

  /** Whether anything is still to come. */
  get isOpen() {
    return this.isBehind || this.approvalIds.some((id) => !this.gone.has(id));
  }

  /** Whether the thread has moved on, or is about to, with no person left to wait for. */
  get isBehind() {
    const isDecided = (id: string) => this.known.get(id)?.status === "decided";
    const calls = backgroundCalls(this.agent.messages);
    return (
      this.mayMissReport ||
      calls.some(({ approvalIds }) => approvalIds.length === 0 || approvalIds.some(isDecided))
    );
  }

  /** Reads the open approvals, and returns the replies. */
  read() {
    const isUndecided = (id: string) => (this.known.get(id)?.status ?? "open") === "open";
    return Promise.all(this.approvalIds.filter(isUndecided).map((id) => this.readOne(id)));
  }

  /**
   * Whether to read the thread now. A new decision is followed at once. Otherwise the service has
   * yet to start the run, or cannot be reached, so each try waits longer than the last.
   */
  takeTurn() {
    if (!this.isBehind) return false;
    const cards = this.cards.map(({ card }) => card);
    const fresh = cards.filter((card) => card.status === "decided" && !card.isFollowedUp);
    if (fresh.length === 0 && Date.now() < this.notBefore) return false;
    for (const card of fresh) card.isFollowedUp = true;
    this.wait = fresh.length ? FIRST_WAIT_MS : Math.min(this.wait * 2, LONGEST_WAIT_MS);
    return true;
  }

  /** If a run that brings a late result is cut short, the report comes in a run of its own. */
  streamEnded({ asked, failure, isStopped = false }: Ending, onlyRead = false) {
    const results = lateResults(this.agent.messages);
    const hasNews = results.some((id) => !this.seen.has(id));
    this.seen = new Set(results);
    if (asked) this.mayMissReport = isStopped && hasNews;
    // A read follows the report itself, which the service tries only once.
    else if (failure && !onlyRead) this.mayMissReport ||= hasNews;
    if (isStopped || !this.isBehind) this.wait = FIRST_WAIT_MS;
    this.notBefore = Date.now() + this.wait;
  }

  private get approvalIds() {
    return backgroundCalls(this.agent.messages).flatMap(({ approvalIds }) => approvalIds);
  }

  private async readOne(id: string) {
    const request = this.api.approval(id);
    const card = this.known.get(id);
    const reply = await (card?.update(request) ?? request);
    if (reply.problem !== undefined) {
      if (reply.code === "not_found") this.gone.add(id);
    } else if (!this.known.has(id)) {
      const { body: approval } = reply;
      const first = new Card({ id, isInterrupt: false, toolCallId: approval.toolCallId, approval });
      this.known.set(id, first);
      await first.update(request);
    }
    return reply;
  }
}
