// The approvals that the page knows of. Lists, events and replies arrive in any order.

import { api } from "./api.js";
import { numberOf, same } from "./json.js";

const STAGES = { waiting: 0, ready: 1, running: 2, unknown: 3 };
const stage = (record) => STAGES[record.outcome?.status ?? "waiting"] ?? 4;
/** Above zero if `record` is further on than `known`. Votes can go too, so they tell no order. */
const lead = (record, known) =>
  stage(record) - stage(known) || numberOf(record.revision) - numberOf(known.revision);

export class Records {
  /** Every tool, agent and requester that has been seen, by its field. */
  names = { toolName: new Set(), agent: new Set(), requestedBy: new Set() };
  /** Whether any that has been seen has a sensitive parameter. */
  hasSensitive = false;
  #known = new Map();
  #events = 0;
  /** The number of the latest event about each, by id. */
  #heardAt = new Map();
  #onNews;

  /** `onNews(record, event)` is told of each event, and of each reply that is not a page. */
  constructor(onNews) {
    this.#onNews = onNews;
  }

  get = (id) => this.#known.get(id);

  /** Takes a record from the stream. */
  hear(record, event) {
    this.#heardAt.set(record.id, ++this.#events);
    this.#merge(record);
    this.#onNews(this.get(record.id), event);
  }

  async fetch(id, request = () => api.get(id)) {
    const askedAt = this.#events;
    this.#takeReply(await request(), askedAt);
    this.#onNews(this.get(id));
  }

  async page(query) {
    const askedAt = this.#events;
    const page = await api.list(query);
    for (const record of page.items) this.#takeReply(record, askedAt);
    return page;
  }

  forget(id) {
    this.#known.delete(id);
  }

  /** Takes a record from a reply, unless the stream has overtaken it. */
  #takeReply(record, askedAt) {
    const known = this.get(record.id);
    const isOvertaken = known && this.#heardAt.get(record.id) > askedAt;
    if (!isOvertaken || record.outcome || lead(record, known) > 0) this.#merge(record);
  }

  /** A call only moves forward, and a revoked grant stays revoked, so late news is dropped. */
  #merge(record) {
    const known = this.get(record.id);
    if (known?.outcome && !known.remember) record.remember = false;
    if (known && (lead(record, known) < 0 || same(record, known))) return;
    this.#known.set(record.id, record);
    this.hasSensitive ||= record.sensitive?.length > 0;
    for (const [field, names] of Object.entries(this.names)) {
      if (record[field]) names.add(record[field]);
    }
  }
}
