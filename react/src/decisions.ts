// Unlike the browser's own EventSource, this one can send Authorization.
import { EventSource } from "eventsource";
import { useEffect, useEffectEvent, useRef, useState, useSyncExternalStore } from "react";

import { session } from "./session";
import type { Answer, Approval, Decision } from "./types";

const CHANGES = ["required", "vote", "escalated", "reassigned", "decision"];

// A browser allows six connections to a host, so the open cards share one stream.
const watchers = new Set<() => void>();
let stream: EventSource | undefined;

function openStream(): EventSource {
  const url = `${session.runtimeUrl}/approvals/stream?${new URLSearchParams({ threadId: session.threadId() })}`;
  const source = new EventSource(url, {
    fetch: (input, init) => fetch(input, { ...init, headers: { ...init.headers, ...session.headers } }),
  });
  // "open" covers whatever was decided while the stream was down.
  for (const event of ["open", ...CHANGES.map((change) => `approval_${change}`)]) {
    source.addEventListener(event, () => watchers.forEach((check) => check()));
  }
  return source;
}

const counters = new Set<() => void>();

function onCountChange(listener: () => void) {
  counters.add(listener);
  return () => void counters.delete(listener);
}

export const useHasSeveralCards = () =>
  useSyncExternalStore(onCountChange, () => watchers.size > 1);

export const revisionOf = (approval: Approval) => approval.revision ?? 0;

/**
 * A card's approval as it stands now, and how it ended as soon as it does: by `decide`, in the
 * inbox, or by its timeout.
 */
export function useDecision(card: Approval) {
  const { id } = card;
  const [fetched, setFetched] = useState<{ card: Approval; approval: Approval }>();
  const [decision, setDecision] = useState<Decision>();
  const [isGone, setIsGone] = useState(false);
  const [problem, setProblem] = useState<string>();
  const order = useRef({ sent: 0, shown: 0 }).current;

  // A card that the hook has just brought is newer than what was fetched for the one before.
  const isFetchedNewer =
    fetched && (fetched.card === card || revisionOf(fetched.approval) > revisionOf(card));
  const present = isFetchedNewer ? fetched.approval : card;

  /** Reads the approval or decides it, and gives the reason if that fails. */
  async function request(path: string, init: RequestInit): Promise<string | undefined> {
    const turn = ++order.sent;
    const response = await fetch(`${session.runtimeUrl}/approvals/${id}${path}`, init).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (!response || !body) return "The service did not answer. Try again.";
    // By its code, because a proxy that lacks this route also answers 404.
    setIsGone(body.code === "not_found");
    // The card then shows the edit, which says more than the refusal does.
    if (body.code === "arguments_changed") return request("", { headers: session.headers });
    if (!response.ok) return String(body.detail ?? `The service answered ${response.status}.`);
    if (turn > order.shown) {
      order.shown = turn;
      setFetched({ card, approval: body });
    }
    if (body.status === "pending") return;
    const signers = body.votes.map(({ by }: { by: string }) => by);
    setDecision({ ...body, signedBy: signers.length > 1 ? signers : undefined });
  }

  async function decide(answer: Answer) {
    const json = { ...session.headers, "Content-Type": "application/json" };
    // The revision binds a yes to the arguments on the screen.
    const body = JSON.stringify({ ...answer, revision: revisionOf(present) });
    setProblem(await request("/decision", { method: "POST", headers: json, body }));
  }

  const check = useEffectEvent(() => void request("", { headers: session.headers }));

  useEffect(() => {
    const watcher = () => check();
    watchers.add(watcher);
    counters.forEach((listener) => listener());
    stream ??= openStream();
    return () => {
      watchers.delete(watcher);
      counters.forEach((listener) => listener());
      if (watchers.size > 0) return;
      stream?.close();
      stream = undefined;
    };
  }, []);

  // A stream that is still connecting checks once it is open.
  useEffect(() => {
    if (stream?.readyState !== EventSource.CONNECTING) check();
  }, [card]);

  return { present, decision, isGone, problem, decide };
}
