// The approvals that the page knows of. Lists, events and replies arrive in any order.

import { api } from "./api.js";
import { same } from "./json.js";

/** By the `status` filter that fetches each. */
export const LISTS = {
  pending: {
    title: "Pending",
    empty: "Nothing is waiting. New requests appear here as they arrive.",
    holds: (record) => record.status === "pending",
  },
  unknown: {
    title: "To check",
    empty: "Every call's outcome is known.",
    holds: (record) => record.outcome?.status === "unknown",
  },
  decided: {
    title: "History",
    empty: "Nothing has been decided yet.",
    holds: (record) => record.status !== "pending",
  },
};

const STAGES = { waiting: 0, ready: 1, running: 2, unknown: 3 };
const stage = (record) => STAGES[record.outcome?.status ?? "waiting"] ?? 4;

export class Records {
  #known = new Map();
  #cursors = {};
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get = (id) => this.#known.get(id);
  isLoaded = (list) => list in this.#cursors;
  hasMore = (list) => Boolean(this.#cursors[list]);

  /** Newest first, as the service pages them. */
  list(name) {
    const newest = (a, b) => Date.parse(b.requestedAt) - Date.parse(a.requestedAt);
    return [...this.#known.values()].filter(LISTS[name].holds).sort(newest);
  }

  put(record) {
    this.#merge(record);
    this.#onChange();
  }

  /** No event tells that a call has started, but news of its thread may mean that it has. */
  recheckQueued(threadId) {
    for (const record of this.#known.values()) {
      if (record.threadId !== threadId || record.outcome?.status !== "ready") continue;
      // If this fails, the stream still brings the outcome.
      api.get(record.id).then(
        (fresh) => this.put(fresh),
        () => {},
      );
    }
  }

  async reload() {
    const names = Object.keys(LISTS);
    const pages = await Promise.all(names.map((name) => api.list(name)));
    this.#known.clear();
    names.forEach((name, index) => this.#addPage(name, pages[index]));
    this.#onChange();
  }

  async loadMore(list) {
    this.#addPage(list, await api.list(list, this.#cursors[list]));
    this.#onChange();
  }

  #addPage(list, { items, next }) {
    this.#cursors[list] = next;
    for (const record of items) this.#merge(record);
  }

  /** A call only moves forward, and a revoked grant stays revoked, so late news is dropped. */
  #merge(record) {
    const known = this.#known.get(record.id);
    if (known?.outcome && !known.remember) record.remember = false;
    if (known && (stage(record) < stage(known) || same(record, known))) return;
    this.#known.set(record.id, record);
  }
}
