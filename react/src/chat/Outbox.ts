import { CHAT, CHAT_INPUT, type Message, newId, textOf } from "./copilotkit.js";

/**
 * The user's messages that the service has not shown in a snapshot yet. They outlive a reload,
 * and a snapshot that removes them from the chat.
 */
export class Outbox {
  messages: Message[] = [];
  /** The ids of those that CopilotKit holds back, and has not put into the chat. */
  readonly queued = new Set<string>();

  constructor(private readonly key: string) {
    try {
      this.messages = JSON.parse(sessionStorage.getItem(key) ?? "[]");
    } catch {
      // Without storage, the messages last as long as the page.
    }
  }

  /** Whether CopilotKit is about to start a run of its own. */
  get hasQueued() {
    return this.messages.some(({ id }) => this.queued.has(id));
  }

  add(message: Message) {
    const text = textOf(message.content);
    const twin = this.messages.find(
      (each) => this.queued.has(each.id) && textOf(each.content) === text,
    );
    this.keep([
      ...this.messages.filter((each) => each !== twin && each.id !== message.id),
      message,
    ]);
  }

  queue(text: string) {
    const id = newId();
    this.queued.add(id);
    this.keep([...this.messages, { id, role: "user", content: text }]);
  }

  remove(messages: readonly { id: string }[]) {
    if (this.messages.length === 0) return;
    const ids = new Set(messages.map(({ id }) => id));
    this.keep(this.messages.filter(({ id }) => !ids.has(id)));
  }

  private keep(messages: Message[]) {
    this.messages = messages;
    try {
      if (messages.length) sessionStorage.setItem(this.key, JSON.stringify(messages));
      else sessionStorage.removeItem(this.key);
    } catch {
      // As above, or an attachment is too large to store.
    }
  }
}

/**
 * Reports each text that is submitted in `chat` while `isBusy`. CopilotKit then empties its input
 * and holds the text where no API reaches it, so the input is the only place to read it.
 */
export function onQueuedText(
  isBusy: (chat: Element) => boolean,
  report: (text: string) => void,
  signal: AbortSignal,
) {
  function notice(event: Event) {
    const isSubmit = event instanceof KeyboardEvent ? event.key === "Enter" : true;
    const chat = event.target instanceof Element ? event.target.closest(CHAT) : null;
    const input = chat?.querySelector<HTMLTextAreaElement>(CHAT_INPUT);
    const text = input?.value.trim();
    if (!isSubmit || !chat || !input || !text || !isBusy(chat)) return;
    setTimeout(() => input.value === "" && report(text));
  }
  for (const type of ["keydown", "click"]) {
    document.addEventListener(type, notice, { capture: true, signal });
  }
}
