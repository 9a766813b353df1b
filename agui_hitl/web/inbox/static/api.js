// Requests to the service that served this page, under whatever prefix.

import { parse } from "./json.js";
import { setClock } from "./time.js";

const ROOT = new URL("../", import.meta.url);
const TOKEN = `agui-hitl token ${ROOT.pathname}`;
const PATIENCE_MS = 30_000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** Fires "refused" when the service does not know the caller. */
export const credentials = new EventTarget();

/** A request that failed. `status` is 0 if no answer came. */
export class ApiError extends Error {
  constructor(status, message, code) {
    // The store's own words are for operators, and may hold its address.
    super(code === "store_unavailable" ? "The service cannot reach its database." : message);
    this.status = status;
    this.code = code;
  }

  /** Whether the same request may work later. */
  get mayPass() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export async function send(path, { headers, ...options }) {
  if (token.get()) headers = { ...headers, Authorization: `Bearer ${token.get()}` };
  const response = await fetch(new URL(path, ROOT), {
    ...options,
    headers,
    cache: "no-store",
  }).catch(unreachable);
  setClock(response.headers.get("Date"));
  if (response.ok) return response;
  if (response.status === 401) credentials.dispatchEvent(new Event("refused"));
  // A proxy or an auth dependency may answer in a shape of its own.
  const { detail, code } = (await response.json().catch(() => null)) ?? {};
  const message = typeof detail === "string" ? detail : `The service answered ${response.status}.`;
  throw new ApiError(response.status, message, code);
}

async function request(method, path, body) {
  const response = await send(path, {
    method,
    headers: body && { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  // A proxy may answer with a page of its own, which is no answer from the service either.
  return response.text().then(parse).catch(unreachable);
}

function unreachable() {
  throw new ApiError(0, "The service did not answer. Check your connection and try again.");
}

const approval = (id) => `approvals/${encodeURIComponent(id)}`;

export const api = {
  me: () => request("GET", "me"),
  agents: () => request("GET", "agents"),
  list: (query) => request("GET", `approvals?${new URLSearchParams(query)}`),
  get: (id) => request("GET", approval(id)),
  conversation: (id) => request("GET", `${approval(id)}/conversation`),
  decide: (id, decision) => request("POST", `${approval(id)}/decision`, decision),
  reassign: (id, approvers) => request("POST", `${approval(id)}/reassign`, approvers),
  cancel: (id, why) => request("POST", `${approval(id)}/cancel`, why),
  resolve: (id, outcome) => request("POST", `${approval(id)}/outcome`, outcome),
  revoke: (id) => request("DELETE", `${approval(id)}/grant`),
};
