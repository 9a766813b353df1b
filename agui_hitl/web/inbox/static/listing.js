// One list under one set of filters: its rows and its count, kept current from the stream.
//
// Most events say enough to move a row and the count. The service is asked again only where they
// do not: it alone knows what a search finds, and what lies beyond the rows that are loaded.

import { numberOf } from "./json.js";
import { LISTS, ORDERS } from "./lists.js";
import { paced } from "./pace.js";

const PAGE = 50;
const LARGEST_PAGE = 500;
const CHECK_PAUSE_MS = 3000;
const STREAM_LAG_MS = 2000;
/** A search can give page after page of nothing. After so many, it goes on only when asked. */
const EMPTY_PAGES = 5;

const newest = ORDERS.requestedAt.rank;

export class Listing {
  isLoaded = false;
  /** Why the latest request failed, if it did. */
  problem = null;
  /** Whether each request that has been seen belongs here, by id. */
  #belongs = new Map();
  #cursor = null;
  /** The rank of the last row that was paged in. Rows beyond it would leave a gap. */
  #edge = -Infinity;
  #total = 0;
  #isExact = true;
  /** Until then, an event may be part of the count already. */
  #unsureUntil = 0;
  #emptyPages = 0;
  #isClosed = false;
  /** The request under way, with the news that has come since it was sent. */
  #asking = null;
  #list;
  #filters;
  #query;
  #rank;
  #records;
  #onChange;

  constructor({ list, filters }, records, onChange) {
    this.#list = LISTS[list];
    this.#filters = filters;
    this.#query = { status: list, sort: this.#list.orders[0], ...filters };
    this.#rank = ORDERS[this.#query.sort].rank;
    this.#records = records;
    this.#onChange = onChange;
  }

  get hasMore() {
    return this.#cursor !== null;
  }

  get rows() {
    return [...this.#belongs]
      .flatMap(([id, belongs]) => (belongs ? (this.#records.get(id) ?? []) : []))
      .filter((record) => this.#holds(record))
      .filter((record) => !this.hasMore || this.#rank(record) <= this.#edge)
      .sort((one, other) => this.#rank(one) - this.#rank(other) || newest(one) - newest(other));
  }

  /** How many the list holds, loaded or not. If it is not exact, there are at least so many. */
  get count() {
    const loaded = this.rows.length;
    if (!this.hasMore) return { total: loaded, isExact: true };
    return { total: Math.max(this.#total, loaded), isExact: this.#isExact };
  }

  close() {
    this.#isClosed = true;
  }

  expectOldNews() {
    this.#unsureUntil = performance.now() + STREAM_LAG_MS;
  }

  /** Starts from the top, with as many rows as it has now. */
  load() {
    const limit = Math.min(Math.max(PAGE, this.rows.length), LARGEST_PAGE);
    return this.#ask({ limit }, (page) => {
      this.#belongs.clear();
      [this.#edge, this.#emptyPages] = [-Infinity, 0];
      this.#addPage(page);
      this.#takeCount(page);
      this.isLoaded = true;
    });
  }

  async loadMore() {
    while (this.#asking) await this.#asking.reply.catch(() => {});
    if (this.hasMore) await this.#ask({ cursor: this.#cursor }, (page) => this.#addPage(page));
  }

  /** Loads the next rows once half a page or less is left. */
  topUp() {
    const isLow = this.hasMore && this.rows.length <= PAGE / 2 && this.#emptyPages < EMPTY_PAGES;
    if (isLow && !this.#asking && !this.problem) this.loadMore();
  }

  /** Takes a record as it now stands. Without `event`, it came as the reply to a request. */
  hear(record, event) {
    const isOther = (name) => name in this.#filters && this.#filters[name] !== record[name];
    if (["toolName", "agent", "requestedBy"].some(isOther)) return;
    this.#asking?.news.push([record.id, event]);
    const [seen, holds] = [this.#belongs.get(record.id), this.#holds(record)];
    if (this.#filters.q) return this.#hearInSearch(record, event, seen, holds);
    if (seen === undefined && this.hasMore && !event) return;

    const held = seen ?? (this.hasMore && this.#list.heldBefore(record, event, this.#filters));
    this.#belongs.set(record.id, holds);
    if (held === holds) return;
    if (held !== undefined) this.#total += holds ? 1 : -1;
    const isSure = held !== undefined && performance.now() > this.#unsureUntil;
    if (this.hasMore && !isSure) this.#checkSoon();
  }

  #hearInSearch(record, event, seen, holds) {
    if (seen && !holds) {
      this.#belongs.set(record.id, false);
      this.#total -= 1;
    }
    if (!event || event === "approval_reminder") return;
    const mayJoin = holds && (!seen || event === "approval_required");
    const mayHaveLeft = !holds && this.hasMore && event === "approval_decision";
    if (mayJoin || mayHaveLeft) this.#checkSoon();
  }

  #holds(record) {
    return this.#list.holds(record) && (!this.#filters.canDecide || record.canDecide);
  }

  #checkSoon = paced(CHECK_PAUSE_MS, () => {
    if (this.#isClosed) return;
    if (this.#asking) return this.#checkSoon();
    if (this.#filters.q || this.problem) return this.load();
    this.#ask({ limit: 1 }, (page) => this.#takeCount(page));
  });

  /** A failure is kept in `problem`, and the list is loaded again if that may help. */
  async #ask(paging, take) {
    const reply = this.#records.page({ ...this.#query, ...paging });
    const asking = (this.#asking = { reply, news: [] });
    const [page, problem] = await reply.then(
      (page) => [page, null],
      (error) => [null, error],
    );
    if (this.#asking !== asking) return;
    [this.#asking, this.problem] = [null, problem];
    if (problem?.mayPass) this.#checkSoon();
    if (page) take(page);
    if (page && !paging.cursor) this.#replay(asking.news);
    this.#onChange();
  }

  /** A reply may be older than the news that came while it was on its way, or newer. */
  #replay(news) {
    const total = this.#total;
    for (const [id, event] of news) {
      const record = this.#records.get(id);
      if (record) this.hear(record, event);
    }
    this.#total = total;
    if (this.hasMore && news.some(([, event]) => event)) this.#checkSoon();
  }

  #addPage({ items, next }) {
    this.#cursor = next;
    this.#emptyPages = items.length ? 0 : this.#emptyPages + 1;
    for (const record of items) {
      this.#belongs.set(record.id, this.#holds(this.#records.get(record.id)));
      this.#edge = Math.max(this.#edge, this.#rank(record));
    }
  }

  #takeCount({ total, totalIsExact }) {
    // A worker of the release before gives no count.
    [this.#total, this.#isExact] = total ? [numberOf(total), totalIsExact] : [0, false];
    this.expectOldNews();
  }
}
