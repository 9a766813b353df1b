import { createParser } from "eventsource-parser";

import type { Api } from "./api.js";

const POLL_MS = 2_000;
/** For a hidden tab, and after a request has failed. */
const SLOW_POLL_MS = 15_000;

/**
 * Calls `check` whenever one of the thread's approvals may have changed, until it is stopped.
 *
 * A browser allows six connections to a host, over all its tabs. So only the tab that holds a lock
 * keeps a stream open. The others poll, as does a tab whose stream is down, and
 * one that `isBehind`, since it waits for something that the stream does not report.
 */
export function watch(
  api: Api,
  threadId: string,
  check: () => Promise<boolean>,
  isBehind: () => boolean,
): () => void {
  const stopping = new AbortController();
  const { signal } = stopping;
  let isStreaming = false;

  async function listen() {
    const { ok, body } = await api.changes(threadId, signal);
    if (!ok || !body) return pause(SLOW_POLL_MS, signal);
    isStreaming = true;
    // This covers whatever happened while the stream was down.
    void check();
    const parser = createParser({ onEvent: () => void check() });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      parser.feed(read.value);
    }
  }

  async function stream() {
    while (!signal.aborted) {
      await listen().catch(() => {});
      isStreaming = false;
      await pause(POLL_MS, signal);
    }
  }

  async function poll() {
    let isWell = true;
    while (!signal.aborted) {
      await pause(isWell && !document.hidden ? POLL_MS : SLOW_POLL_MS, signal);
      if ((!isStreaming || isBehind()) && !signal.aborted) isWell = await check();
    }
  }

  // A page without HTTPS has no locks, and only polls.
  navigator.locks?.request(`agui-hitl ${api.url}`, { signal }, stream).catch(() => {});
  void poll();
  document.addEventListener("visibilitychange", () => document.hidden || void check(), { signal });
  window.addEventListener("online", () => void check(), { signal });
  return () => stopping.abort();
}

function pause(milliseconds: number, signal: AbortSignal) {
  return new Promise<void>((resolve) => {
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
    function end() {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    }
  });
}
