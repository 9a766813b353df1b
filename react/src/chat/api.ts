import { readJson, writeJson } from "../json.js";
import type { Answer, Approval, Decision } from "../types.js";
import type { Core } from "./copilotkit.js";
import { type Failure, refusal, UNREACHABLE } from "./wording.js";

export interface Overrides {
  url?: string;
  headers?: Record<string, string>;
}

export type ApprovalRecord = Approval &
  Decision & { toolCallId: string; originalArgs?: unknown; votes: Vote[] };
type Vote = { by: string };
type Thread = { runs: { status: string; error?: string }[] };

/** A reply from the service, or else what went wrong. */
export type Reply<T> = { body: T; problem?: never } | Failure;

export const PATIENCE_MS = 30_000;

/** The service's routes beside the chat's own. */
export class Api {
  overrides: Overrides = {};

  constructor(private readonly core: Core) {}

  get url() {
    return (this.overrides.url ?? this.core.runtimeUrl ?? "").replace(/\/$/, "");
  }

  approval(id: string) {
    return this.json<ApprovalRecord>(`/approvals/${encodeURIComponent(id)}`);
  }

  /** The revision binds a yes to the arguments that were on the screen. */
  decide({ id, revision = 0 }: Approval, answer: Answer) {
    const path = `/approvals/${encodeURIComponent(id)}/decision`;
    return this.json<ApprovalRecord>(path, { ...answer, revision });
  }

  cancel(id: string, reason?: string) {
    return this.json<ApprovalRecord>(`/approvals/${encodeURIComponent(id)}/cancel`, { reason });
  }

  thread(threadId: string) {
    return this.json<Thread>(`/threads/${encodeURIComponent(threadId)}`);
  }

  changes(threadId: string, signal: AbortSignal) {
    return this.fetch(`/approvals/stream?${new URLSearchParams({ threadId })}`, signal);
  }

  private async fetch(path: string, signal: AbortSignal, body?: unknown) {
    const headers = new Headers(await this.core.resolveHeaders());
    for (const [name, value] of Object.entries(this.overrides.headers ?? {})) {
      headers.set(name, value);
    }
    if (body) headers.set("Content-Type", "application/json");
    const post = body ? { method: "POST", body: writeJson(body) } : {};
    return fetch(this.url + path, { ...post, headers, signal, credentials: this.core.credentials });
  }

  private async json<T>(path: string, body?: unknown): Promise<Reply<T>> {
    try {
      const response = await this.fetch(path, AbortSignal.timeout(PATIENCE_MS), body);
      const text = await response.text();
      return response.ok ? { body: readJson(text) as T } : refusal(response.status, text);
    } catch {
      return { problem: UNREACHABLE };
    }
  }
}
