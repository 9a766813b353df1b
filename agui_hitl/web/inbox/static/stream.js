// Follows /approvals/stream. It uses fetch, because EventSource cannot send a token.

import { ApiError, send } from "./api.js";
import { parse } from "./json.js";

const SILENCE_MS = 35_000; // The service sends a heartbeat every 10 s.
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 8_000;

/**
 * Runs until `signal` aborts. `onStart` is awaited once the stream's position is fixed, so a
 * change made while it loads the lists is not missed. `onLive` gets the error, if one cut it off.
 */
export async function follow({ signal, onStart, onResume, onApproval, onLive }) {
  let lastId = null;
  let retry = FIRST_RETRY_MS;
  while (!signal.aborted) {
    await whenVisible();
    let failure;
    let isFirst = true;
    try {
      for await (const { id, event, data } of frames(lastId, signal)) {
        if (event === "error") throw errorOf(parse(data));
        if (lastId === null) await onStart();
        else if (isFirst) onResume();
        isFirst = false;
        if (data) onApproval(parse(data).approval, event);
        lastId = id ?? lastId;
        retry = FIRST_RETRY_MS;
        onLive(true);
      }
    } catch (error) {
      if (error instanceof ApiError) failure = error;
      else reportError(error);
      // The store does not know that position any more, or may come back without it.
      if (error.status === 422 || error.code === "store_unavailable") lastId = null;
    }
    if (signal.aborted || document.hidden) continue;
    onLive(false, failure);
    await new Promise((resolve) => setTimeout(resolve, retry));
    retry = Math.min(2 * retry, LAST_RETRY_MS);
  }
}

/** The frames of one connection, until it ends, breaks or falls silent. */
async function* frames(lastId, signal) {
  const connection = new AbortController();
  const close = () => connection.abort();
  // A browser allows six HTTP/1.1 connections to a host, and background tabs would use them up.
  document.addEventListener("visibilitychange", close, { signal: connection.signal });
  let watchdog = setTimeout(close, SILENCE_MS);
  try {
    const response = await send("approvals/stream", {
      headers: lastId === null ? {} : { "Last-Event-ID": lastId },
      signal: AbortSignal.any([signal, connection.signal]),
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    while (true) {
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(close, SILENCE_MS);
      const blocks = (unfinished + value).split("\n\n");
      unfinished = blocks.pop();
      yield* blocks.map(fieldsOf);
    }
  } finally {
    clearTimeout(watchdog);
    close();
  }
}

const errorOf = ({ detail, code }) => new ApiError(503, detail, code);

const fieldsOf = (block) =>
  Object.fromEntries([...block.matchAll(/^(\w+): (.*)$/gm)].map((match) => match.slice(1)));

async function whenVisible() {
  if (!document.hidden) return;
  await new Promise((resolve) =>
    document.addEventListener("visibilitychange", resolve, { once: true }),
  );
}
