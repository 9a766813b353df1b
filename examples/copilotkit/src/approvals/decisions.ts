// Unlike the browser's own EventSource, this one can send Authorization.
import { EventSource } from "eventsource";
import { useEffect, useState } from "react";

import { headers, runtimeUrl, threadId } from "../session";
import type { Answer, Decision } from "./types";

// A browser allows six connections to a host, so the open cards share one stream.
const watchers = new Set<() => void>();
let stream: EventSource | undefined;

function openStream(): EventSource {
  const url = `${runtimeUrl}/approvals/stream?${new URLSearchParams({ threadId })}`;
  const source = new EventSource(url, {
    fetch: (input, init) => fetch(input, { ...init, headers: { ...init.headers, ...headers } }),
  });
  // "open" covers whatever was decided while the stream was down.
  for (const event of ["open", "approval_required", "approval_decision"]) {
    source.addEventListener(event, () => watchers.forEach((check) => check()));
  }
  return source;
}

export const hasSeveralCards = () => watchers.size > 1;

/** How an approval ended, as soon as it does: by `decide`, in the inbox, or by its timeout. */
export function useDecision(id: string) {
  const [decision, setDecision] = useState<Decision>();
  const [isGone, setIsGone] = useState(false);
  const [problem, setProblem] = useState<string>();

  /** Reads the approval or decides it, and gives the reason if that fails. */
  async function request(path: string, init: RequestInit): Promise<string | undefined> {
    const response = await fetch(`${runtimeUrl}/approvals/${id}${path}`, init).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (!response || !body) return "The service did not answer. Try again.";
    // By its code, because a proxy that lacks this route also answers 404.
    setIsGone(body.code === "not_found");
    if (!response.ok) return String(body.detail ?? `The service answered ${response.status}.`);
    if (body.status !== "pending") setDecision(body);
  }

  async function decide(answer: Answer) {
    const json = { ...headers, "Content-Type": "application/json" };
    setProblem(
      await request("/decision", { method: "POST", headers: json, body: JSON.stringify(answer) }),
    );
  }

  useEffect(() => {
    const check = () => request("", { headers });
    watchers.add(check);
    if (stream) void check();
    else stream = openStream();
    return () => {
      watchers.delete(check);
      if (watchers.size > 0) return;
      stream?.close();
      stream = undefined;
    };
  }, [id]);

  return { decision, isGone, problem, decide };
}
