import type { ApprovalsState } from "../types.js";
import { Api, PATIENCE_MS } from "./api.js";
import { Conversation, type Ending } from "./Conversation.js";
import { type Agent, type Core, type Subscriber, textOf } from "./copilotkit.js";
import { askedInInterrupts, askedInMessages, isOurs, withoutAnswers } from "./dialects.js";
import { onQueuedText } from "./Outbox.js";
import { predictor } from "./prediction.js";
import { watch } from "./watch.js";
import { explain, UNREACHABLE } from "./wording.js";

const sessions = new WeakMap<Agent, Session>();
const standIns = new WeakMap<Core, Agent>();

/** What `<Approvals />` draws for an agent. */
export interface Views {
  cards: boolean;
  receipts: boolean;
}

/**
 * Until the service has named its agents, CopilotKit gives each component a stand-in of its own.
 * All use the first, so that the chat can say why the service did not answer.
 */
export function standInFor(core: Core, given: Agent): Agent {
  const first = standIns.get(core) ?? given;
  standIns.set(core, first);
  return first;
}

/** The one session of an agent, which all components share. */
export function sessionOf(core: Core, agent: Agent): Session {
  const session = sessions.get(agent) ?? new Session(core, agent);
  sessions.set(agent, session);
  return session;
}

/** Follows an agent's streams for as long as a component uses it, and is a store for React. */
export class Session {
  readonly api: Api;
  private current: Conversation;
  private state: ApprovalsState;
  private readonly listeners = new Set<() => void>();
  private views: Views[] = [];
  private users = 0;
  private detach?: () => void;
  private unwatch?: () => void;
  /** The stream that is open. An earlier one may end after it has started. */
  private stream?: Ending & { runId: string; timer: ReturnType<typeof setTimeout> };

  constructor(
    private readonly core: Core,
    private readonly agent: Agent,
  ) {
    this.api = new Api(core);
    this.current = new Conversation(core, agent, this.api, this.changed);
    this.state = this.current.describe();
  }

  readonly getState = () => this.state;

  readonly getViews = () => this.views.at(-1);

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  /** Keeps the session going until the returned function is called. */
  use() {
    if (this.users++ === 0) this.detach = this.attach();
    this.changed();
    return () => {
      if (--this.users === 0) this.detach?.();
      this.changed();
    };
  }

  /** Has the agent's chat draw these, until the returned function is called. */
  show(views: Views) {
    this.views.push(views);
    this.changed();
    return () => {
      this.views = this.views.filter((each) => each !== views);
      this.changed();
    };
  }

  /** CopilotKit moves an agent to another thread without telling anyone. */
  private get conversation() {
    if (this.current.threadId !== this.agent.threadId) {
      this.unwatch?.();
      this.unwatch = undefined;
      this.current = new Conversation(this.core, this.agent, this.api, this.changed);
    }
    return this.current;
  }

  private readonly changed = () => {
    const { conversation } = this;
    if (this.users > 0 && conversation.needsWatching) {
      this.unwatch ??= watch(
        this.api,
        conversation.threadId,
        () => conversation.check(),
        () => conversation.background.isBehind,
      );
    } else {
      this.unwatch?.();
      this.unwatch = undefined;
    }
    this.state = conversation.describe();
    for (const listener of this.listeners) listener();
  };

  private attach() {
    const { agent, core } = this;
    const stopping = new AbortController();
    const subscriptions = [
      agent.subscribe(this.follower()),
      agent.subscribe(predictor(agent)),
      core.subscribe({
        onError: ({ error, code, context }) => {
          const isOwn = !context.agentId || context.agentId === agent.agentId;
          // CopilotKit also asks for /info after a failed run, which has been reported already.
          const isUnknown = core.getAgent(agent.agentId ?? "") !== agent;
          const isLoadFailure =
            code === "agent_connect_failed" || (code === "runtime_info_fetch_failed" && isUnknown);
          if (isOwn && isLoadFailure) this.conversation.fail(explain(error).problem, true);
        },
      }),
    ];
    let count = 0;
    onQueuedText(
      (chat) => {
        count = agent.messages.length;
        const owner = chat.querySelector<HTMLElement>(".hitl")?.dataset.agent ?? agent.agentId;
        const isRunning = agent.isRunning && chat.getAttribute("data-copilot-running") === "true";
        return isRunning && owner === agent.agentId;
      },
      (text) => {
        const isThis = (message: Agent["messages"][number]) => textOf(message.content) === text;
        if (!agent.messages.slice(count).some(isThis)) this.conversation.outbox.queue(text);
        this.changed();
      },
      stopping.signal,
    );
    this.catchUp(stopping.signal);

    return () => {
      stopping.abort();
      clearTimeout(this.stream?.timer);
      for (const subscription of subscriptions) subscription.unsubscribe();
      const kept = withoutAnswers(agent.messages);
      if (kept.length < agent.messages.length) agent.setMessages(kept);
    };
  }

  /** Finds the cards of a stream that began before this session, and so tells it nothing. */
  private catchUp(signal: AbortSignal) {
    if (signal.aborted || this.stream) return;
    if (this.agent.isRunning) {
      setTimeout(() => this.catchUp(signal), 100);
    } else {
      const asked = [...askedInMessages(this.agent.messages), ...this.takeInterrupts()];
      if (asked.length > 0) this.conversation.ended({ asked });
    }
    this.changed();
  }

  /** While an agent holds interrupts, it refuses any run that does not answer them all. */
  private takeInterrupts() {
    const { pendingInterrupts } = this.agent;
    this.agent.pendingInterrupts = pendingInterrupts.filter((each) => !isOurs(each));
    return askedInInterrupts(pendingInterrupts);
  }

  /** Gives up on a request that the service has not begun to answer. */
  private giveUp(stream: Ending) {
    stream.failure = { problem: UNREACHABLE };
    const { abortController } = this.agent as { abortController?: AbortController };
    void this.agent.detachActiveRun().then(() => abortController?.abort());
  }

  private follower(): Subscriber {
    // The copies of an agent that write suggestions inherit its subscribers.
    const streamOf = ({ agent, input }: { agent: Agent; input: { runId: string } }) =>
      agent === this.agent && input.runId === this.stream?.runId ? this.stream : undefined;

    return {
      onRunInitialized: ({ agent, input, messages }) => {
        if (agent !== this.agent) return;
        clearTimeout(this.stream?.timer);
        const timer = setTimeout(() => this.giveUp(stream), PATIENCE_MS);
        const stream: NonNullable<Session["stream"]> = { runId: input.runId, timer };
        this.stream = stream;
        const allowed = this.conversation.starting(messages);
        this.changed();
        return { messages: allowed };
      },
      onRunStartedEvent: (params) => {
        const stream = streamOf(params);
        if (!stream) return;
        clearTimeout(stream.timer);
        // A stream can hold several runs, and the last one counts.
        [stream.asked, stream.failure] = [undefined, undefined];
        this.conversation.accepted();
        this.changed();
      },
      onMessagesSnapshotEvent: (params) => {
        if (streamOf(params)) this.conversation.outbox.remove(params.event.messages);
      },
      onRunFinishedEvent: (params) => {
        const stream = streamOf(params);
        if (!stream) return;
        const interrupts = params.outcome === "interrupt" ? params.interrupts : [];
        stream.isStopped = params.event.metadata?.reason === "stopped";
        stream.asked = [...askedInMessages(params.messages), ...askedInInterrupts(interrupts)];
      },
      onRunErrorEvent: (params) => {
        const stream = streamOf(params);
        if (stream) stream.failure = explain(params.event);
      },
      onRunFailed: (params) => {
        const stream = streamOf(params);
        if (stream && params.error.name !== "AbortError") stream.failure ??= explain(params.error);
      },
      onRunFinalized: (params) => {
        const stream = streamOf(params);
        if (!stream) return;
        clearTimeout(stream.timer);
        this.stream = undefined;
        this.takeInterrupts();
        if (params.input.threadId === this.agent.threadId) this.conversation.ended(stream);
        this.changed();
      },
      onNewMessage: ({ agent, message }) => {
        if (agent === this.agent && message.role === "user") this.conversation.outbox.add(message);
      },
      onMessagesChanged: ({ agent }) => {
        if (agent !== this.agent) return;
        // With nothing to show, the state stays as it is, and most messages are pieces of text.
        const { requests, background, unsent, error } = this.state;
        const isShown = requests.length || background.length || unsent.length || error;
        if (isShown || this.conversation.background.isOpen) this.changed();
        else for (const listener of this.listeners) listener();
      },
    };
  }
}
