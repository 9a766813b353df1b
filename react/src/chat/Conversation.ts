import { hasLongNumber, hasRounded } from "../json.js";
import type { Answer, Approval, ApprovalsState } from "../types.js";
import type { Api, ApprovalRecord, Reply } from "./api.js";
import { Background } from "./Background.js";
import { Card } from "./Card.js";
import { type Agent, type Core, type Message, textOf } from "./copilotkit.js";
import { type Asked, envelope, withoutAnswers } from "./dialects.js";
import { Outbox } from "./Outbox.js";
import { reread } from "./reread.js";
import { type Failure, UNREACHABLE } from "./wording.js";
import { hasResult } from "./work.js";

/** How a stream ended. With neither field it was left, as when another run replaces it. */
export interface Ending {
  /** All that the thread waits for, if the service has said so. */
  asked?: Asked[];
  failure?: Failure;
  isStopped?: boolean;
}

interface OwnRun {
  answers: Message[];
  card?: Card;
  onlyReads?: boolean;
}

/** What the page knows of one thread beyond its messages, and what the person can do there. */
export class Conversation {
  readonly threadId: string;
  readonly outbox: Outbox;
  readonly background: Background;
  private cards: Card[] = [];
  private error?: { message: string; needsReload: boolean };
  /** The run that this class has started, from the click on. */
  private own?: OwnRun;
  private streams = 0;

  constructor(
    private readonly core: Core,
    private readonly agent: Agent,
    private readonly api: Api,
    private readonly changed: () => void,
  ) {
    this.threadId = agent.threadId;
    this.outbox = new Outbox(`agui-hitl unsent ${agent.agentId} ${this.threadId}`);
    this.background = new Background(agent, api);
  }

  get needsWatching() {
    return this.background.isOpen || this.shownCards.some(({ status }) => status === "open");
  }

  describe(): ApprovalsState {
    const requests = this.shownCards.flatMap((card) => this.requestFor(card) ?? []);
    const background = this.background.cards.flatMap(({ card, chatCallId }) => {
      const request = this.requestFor(card);
      const withdraw = (reason?: string) => void this.withdraw(card, reason);
      return request ? [{ ...request, chatCallId, withdraw }] : [];
    });
    const unsent = this.outbox.messages.flatMap((message) => {
      const { id, content } = message;
      const isQueued = this.isBusy && this.outbox.queued.has(id);
      // While a thread loads, it is too early to say that the service lacks a message.
      const isUnsure = !isQueued && (this.isBusy || this.streams === 0);
      if (isUnsure || this.agent.messages.some((each) => each.id === id)) return [];
      const [send, discard] = [() => this.resend(message), () => this.discard(message)];
      return [{ id, text: textOf(content), isQueued, send, discard }];
    });
    const error = this.error && { ...this.error, retry: () => this.retry() };
    return { requests, background, isWaiting: requests.length > 0, error, unsent };
  }

  private requestFor(card: Card) {
    const { approval, status, decision, asked } = card;
    if (status === "taken") return;
    const answer = (given: Answer) => void this.answer(card, approval, given);
    return { approval, status, decision, toolCallId: asked.toolCallId, answer };
  }

  /**
   * A stream is about to be asked for. Returns the messages that it may carry: an answer goes up
   * only in the run that its click started, so one that failed to send can never go up later.
   */
  starting(messages: readonly Message[]): Message[] {
    this.streams += 1;
    this.error = undefined;
    return [...withoutAnswers(messages), ...(this.own?.answers.splice(0) ?? [])];
  }

  accepted() {
    if (this.own?.card?.status === "sending") this.own.card.status = "taken";
  }

  ended(ending: Ending) {
    const { asked, failure } = ending;
    const { card: answered, onlyReads } = this.own ?? {};
    // The card itself reports an answer that brought no run.
    if (failure && answered?.status !== "sending") this.fail(this.wordsFor(failure));
    if (asked) answered?.reopen();
    else answered?.lose(failure);
    if (asked) this.cards = asked.map((each) => this.cardFor(each, answered));
    this.own = undefined;
    this.background.streamEnded(ending, onlyReads);
    if (asked?.length === 0 && !failure) void this.explainSilence(onlyReads);
    if (this.error?.needsReload !== true) void this.check();
  }

  fail(message: string, needsReload = false) {
    this.error = { message, needsReload };
    this.changed();
  }

  private wordsFor({ problem, isRefusal }: Failure) {
    const last = this.agent.messages.at(-1);
    if (!this.outbox.messages.some(({ id }) => id === last?.id)) return problem;
    const outcome = isRefusal || !navigator.onLine ? "was not sent" : "may not have arrived";
    return `Your message ${outcome}. ${problem}`;
  }

  /**
   * A stream that only reads the thread reports no failure. The sign of one is a missing reply, but
   * a report of the background that is missing leaves no sign.
   */
  private async explainSilence(expectsReport = false) {
    const last = this.agent.messages.findLast(({ role }) => role !== "activity");
    if (!expectsReport && last?.role !== "user" && last?.role !== "tool") return;
    const { streams } = this;
    const reply = await this.api.thread(this.threadId);
    const run = reply.problem === undefined ? reply.body.runs.at(-1) : undefined;
    if (run?.status !== "failed" || streams !== this.streams) return;
    this.fail(run.error ?? "The last run failed.");
  }

  /**
   * Reads the open approvals again, and fetches what came of those that are decided. Returns
   * whether the service answered.
   */
  async check() {
    const open = this.shownCards.filter(({ status }) => status === "open");
    const read = (card: Card) => card.update(this.api.approval(card.approval.id));
    const replies = await Promise.all([...open.map(read), this.background.read()]);
    this.changed();
    const isDue = (card: Card) => card.status === "decided" && !card.isFollowedUp;
    if (this.cards.some(isDue)) void this.run();
    else void this.followBackground();
    return replies.flat().every(({ problem }) => problem === undefined);
  }

  private get isBusy() {
    return this.agent.isRunning || this.own !== undefined;
  }

  private get shownCards() {
    return this.cards.filter(({ asked }) => !hasResult(this.agent.messages, asked.toolCallId));
  }

  /** A card that is asked again unchanged is kept, since it may have an answer on its way. */
  private cardFor(asked: Asked, answered?: Card) {
    const known = this.cards.find((card) => card.asked.id === asked.id && card !== answered);
    return known ?? new Card(asked);
  }

  private async answer(card: Card, seen: Approval, answer: Answer) {
    if (card.status !== "open") return;
    if ("approved" in answer && answer.approved && hasRounded([seen.args, answer.editedArgs])) {
      card.problem = "A number here has lost digits, so this answer was not sent.";
      return this.changed();
    }
    card.send();
    // A run carries the page's state and context, and so comes first. But only one can be open,
    // it answers the revision that it was asked, and CopilotKit writes its numbers.
    const isAsAsked = (seen.revision ?? 0) === (card.asked.approval.revision ?? 0);
    const fitsRun = this.cards.includes(card) && isAsAsked && !hasLongNumber(answer);
    if (fitsRun && !this.isBusy) return this.run([card, answer]);
    await this.settle(card, this.api.decide(seen, answer));
  }

  private async withdraw(card: Card, reason?: string) {
    if (card.status !== "open") return;
    card.send();
    await this.settle(card, this.api.cancel(card.approval.id, reason));
  }

  /** Sees an answer through that has gone to the approvals API. */
  private async settle(card: Card, request: Promise<Reply<ApprovalRecord>>) {
    this.changed();
    const reply = await card.update(request);
    // After someone's edit the card shows that edit, which says more than the refusal does.
    if (reply.problem === undefined || reply.code === "arguments_changed") card.reopen();
    else card.lose(reply);
    this.changed();
    await this.check();
  }

  /** Starts a run, which also joins one that the service has started after a decision. */
  private async run(given?: [Card, Answer]) {
    const cards = [...this.cards, ...this.background.cards.map(({ card }) => card)];
    const isDeleted = cards.some(({ status }) => status === "gone");
    // A run would store a deleted thread again.
    if (this.isBusy || isDeleted || this.agent.threadId !== this.threadId) {
      given?.[0].reopen();
      return this.changed();
    }
    // The first decision stands, so these change nothing. They mark the run as one that resumes,
    // which the service could otherwise take for a regenerate.
    const decided = this.cards.filter(({ status }) => status === "decided");
    const answers = decided.map((card): [Asked, Answer] => [card.asked, { approved: false }]);
    for (const card of decided) card.isFollowedUp = true;
    if (given) answers.push([given[0].asked, given[1]]);

    const { resume, messages } = envelope(answers);
    const own = { answers: messages, card: given?.[0] };
    await this.start(own, () => this.core.runAgent({ agent: this.agent, resume }));
  }

  /** Fetches what came of a call in the background. A stream that is open brings that itself. */
  private async followBackground() {
    const isFree = !this.isBusy && !this.error?.needsReload && !this.outbox.hasQueued;
    if (!isFree || this.agent.threadId !== this.threadId || !this.background.takeTurn()) return;
    await this.start({ answers: [], onlyReads: true }, () => reread(this.core, this.agent));
  }

  private async start(own: OwnRun, request: () => Promise<unknown>) {
    this.own = own;
    this.changed();
    await request().catch(() => {});
    // CopilotKit gives up before any stream if, for example, it cannot get the headers.
    if (this.own === own && !this.agent.isRunning) {
      this.ended({ failure: { problem: UNREACHABLE } });
      this.changed();
    }
  }

  private retry() {
    // After a failed load CopilotChat refuses to send, until it is mounted again.
    if (this.error?.needsReload) location.reload();
    else void this.run();
  }

  private resend(message: Message) {
    if (this.isBusy) return;
    this.outbox.queued.delete(message.id);
    this.agent.addMessage(message);
    void this.run();
  }

  private discard(message: Message) {
    this.outbox.remove([message]);
    this.changed();
  }
}
