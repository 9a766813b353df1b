// The approvals that the page knows of. Lists, events and replies arrive in any order.

import { api } from "./api.js";
import { numberOf, same } from "./json.js";
import { isOutOfSight } from "./signatures.js";

/** By the `status` filter that fetches each. */
export const LISTS = {
  pending: {
    title: "Pending",
    empty: "Nothing is waiting. New requests appear here as they arrive.",
    holds: (record) => record.status === "pending" && !isOutOfSight(record),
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
/** Above zero if `record` is further on than `known`. Votes can go too, so they tell no order. */
const lead = (record, known) =>
  stage(record) - stage(known) || numberOf(record.revision) - numberOf(known.revision);

export class Records {
  #known = new Map();
  /** The latest record that the stream brought, by id. */
  #heard = new Map();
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

  /** Takes a record from the stream. */
  hear(record) {
    this.#heard.set(record.id, record);
    this.#merge(record);
    this.#onChange();
  }

  /** Takes the reply to a request, unless the stream has overtaken it. */
  async fetch(id, request = () => api.get(id)) {
    const before = this.#heard.get(id);
    const record = await request();
    const heard = this.#heard.get(id);
    if (heard === before || record.outcome || lead(record, heard) > 0) this.#merge(record);
    this.#onChange();
  }

  forget(id) {
    this.#known.delete(id);
    this.#onChange();
  }

  /** No event tells that a call has started, but news of its thread may mean that it has. */
  recheckQueued(threadId) {
    for (const record of this.#known.values()) {
      if (record.threadId !== threadId || record.outcome?.status !== "ready") continue;
      // If this fails, the stream still brings the outcome.
      this.fetch(record.id).catch(() => {});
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
    if (known && (lead(record, known) < 0 || same(record, known))) return;
    this.#known.set(record.id, record);
  }
}
