// Unlike the browser's own EventSource, this one can send Authorization.
import { EventSource } from "eventsource";
import { useEffect, useState } from "react";

import { headers, runtimeUrl, threadId } from "../session";
import type { Decision } from "./types";

// A browser allows six connections to a host, so the open cards share one stream.
const watchers = new Set<() => void>();
let stream: EventSource | undefined;

function openStream(): EventSource {
  const url = `${runtimeUrl}/approvals/stream?${new URLSearchParams({ threadId })}`;
  const source = new EventSource(url, {
    fetch: (input, init) => fetch(input, { ...init, headers: { ...init.headers, ...headers } }),
  });
  // "open" covers whatever was decided while the stream was down.
  for (const event of ["open", "approval_decision"]) {
    source.addEventListener(event, () => watchers.forEach((check) => check()));
  }
  return source;
}

/** How an approval ended, as soon as it does: in the inbox, in another tab or by its timeout. */
export function useDecision(id: string): Decision | undefined {
  const [decision, setDecision] = useState<Decision>();

  useEffect(() => {
    async function check() {
      const response = await fetch(`${runtimeUrl}/approvals/${id}`, { headers }).catch(() => null);
      if (!response?.ok) return;
      const approval: Decision = await response.json();
      if (approval.status !== "pending") setDecision(approval);
    }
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

  return decision;
}
