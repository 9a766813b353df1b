// The list beside the open request. The address alone says what is shown; no event changes it.

import { api } from "./api.js";
import { showConnection } from "./connection.js";
import { announce, byId, fill, notice } from "./dom.js";
import { Filters } from "./filters.js";
import { Listings } from "./listings.js";
import { paced } from "./pace.js";
import { currentPlace, linkTo } from "./place.js";
import { Queue } from "./queue.js";
import { Reader } from "./reader.js";
import { Records } from "./records.js";
import { Review } from "./review.js";
import { Selection } from "./selection.js";
import { listenForKeys } from "./shortcuts.js";
import { follow } from "./stream.js";
import { prose } from "./text.js";

const SIDE_BY_SIDE = matchMedia("(width >= 48rem)");
const QUEUED_PAUSE_MS = 2000;
const NEWS = {
  approval_required: "New request",
  approval_vote: "Signed",
  approval_reminder: "Still waiting",
  approval_escalated: "Escalated",
  approval_reassigned: "Reassigned",
  approval_revoked: "Grant revoked",
};

export class Inbox {
  #showSoon = () => (this.#frame ??= requestAnimationFrame(() => this.#show()));
  #records = new Records((record, event) => {
    this.#listings.hear(record, event);
    this.#showSoon();
  });
  #selection = new Selection(this.#records, this.#showSoon);
  #queue = new Queue(this.#selection, (id) => this.#revoke(id));
  #listings;
  #filters;
  #reader;
  #review = null;
  #place;
  #listing;
  /** Where the open request stands in the list, or stood before it left. */
  #position = 0;
  #hasLoaded = false;
  #stream = null;
  #busyThreads = new Set();
  #frame = null;

  constructor(me) {
    this.me = me;
    this.#listings = new Listings(me, this.#records, this.#showSoon);
    this.#reader = new Reader(me, this.#records, this.#showSoon);
    this.#filters = new Filters(me, (...change) => this.#filter(...change));
    addEventListener("hashchange", () => this.#go());
    byId("more").addEventListener("click", () => this.#loadMore());
    byId("review").addEventListener("click", () => this.#reviewSelected());
    // The row of the open request changes no address.
    byId("rows").addEventListener("click", ({ target }) => {
      if (target.closest("[aria-current]")) this.#reader.focus();
    });
    listenForKeys({
      next: () => this.#step(1),
      previous: () => this.#step(-1),
      search: () => this.#toList(() => this.#filters.focusSearch()),
      select: () => this.#selection.toggle(this.#queue.focused ?? this.#place.id),
      review: () => this.#reviewSelected(),
      list: () => this.#toList((id) => this.#queue.focus(id)),
      request: () => this.#reader.focus(),
    });
    this.#go();
  }

  /** Keeps the page current until `signal` aborts. */
  follow(signal) {
    this.#stream = null;
    return follow({
      signal,
      onStart: () => this.#load(),
      onResume: () => this.#listings.resume(),
      onApproval: (record, event) => {
        this.#records.hear(record, event);
        if (event === "approval_outcome") this.#recheckQueued(record.threadId);
        const news = event === "approval_required" && record.editedBy ? "Edited" : NEWS[event];
        if (news) announce(`${news}: `, prose(record.description));
      },
      onLive: (isLive, failure) => {
        this.#stream = { isLive, failure };
        this.#showSoon();
      },
    });
  }

  async #load() {
    await Promise.all([this.#listings.start(), this.#reader.fetch(), this.#learnNames()]);
    const { list, id, filters } = this.#place;
    const [first] = this.#listing.rows;
    if (!this.#hasLoaded && !id && first && SIDE_BY_SIDE.matches) {
      history.replaceState(null, "", linkTo(list, first.id, filters));
      this.#go({ moveFocus: false });
    }
    this.#hasLoaded = true;
  }

  /** These only add to the names that the requests bring, so the page can do without. */
  async #learnNames() {
    const { names } = this.#records;
    const agents = await api.agents().catch(() => null);
    for (const { name, tools } of agents?.items ?? []) {
      names.agent.add(name);
      for (const tool of tools) names.toolName.add(tool.name);
    }
    this.#showSoon();
  }

  /** No event tells that a call has started, but news of its thread may mean that it has. */
  #recheckQueued(threadId) {
    this.#busyThreads.add(threadId);
    this.#recheckSoon();
  }

  #recheckSoon = paced(QUEUED_PAUSE_MS, () => {
    const onScreen = [...this.#listing.rows, this.#records.get(this.#place.id)];
    for (const record of onScreen) {
      if (record?.outcome?.status !== "ready" || !this.#busyThreads.delete(record.threadId))
        continue;
      // If this fails, the stream still brings the outcome.
      this.#records.page({ threadId: record.threadId }).then(this.#showSoon, () => {});
    }
    this.#busyThreads.clear();
  });

  #go({ moveFocus = true } = {}) {
    const [left, listing] = [this.#place?.id, this.#listing];
    const { id } = (this.#place = currentPlace());
    this.#listing = this.#listings.open(this.#place);
    if (this.#listing !== listing) {
      this.#position = 0;
      fill(byId("mishap"));
    }
    this.#filters.show(this.#place);
    if (id !== left) this.#reader.open(id);
    this.#show();
    if (id === left) return;
    // The first request is fetched with the lists, once the stream has a position.
    if (listing) this.#reader.fetch();
    if (this.#listing === listing) this.#queue.reveal(id);
    if (moveFocus && id) this.#reader.focus();
    else if (moveFocus && !SIDE_BY_SIDE.matches && this.#listing === listing)
      this.#queue.focus(left);
  }

  #visit(address, { replace = false, ...how } = {}) {
    const { list, id, filters } = this.#place;
    if (address === linkTo(list, id, filters)) return;
    history[replace ? "replaceState" : "pushState"](null, "", address);
    this.#go(how);
  }

  #filter(filters, isRefinement) {
    const { list, id } = this.#place;
    this.#visit(linkTo(list, id, filters), { replace: isRefinement });
  }

  #step(by) {
    const { list, id, filters } = this.#place;
    const { rows } = this.#listing;
    // When the open request has left the list, the next one has moved up into its place.
    const hasLeft = rows[this.#position]?.id !== id;
    const index = this.#position + (hasLeft && by > 0 ? 0 : by);
    if (index >= rows.length - 1 && this.#listing.hasMore) this.#listing.loadMore();
    if (rows[index]) this.#visit(linkTo(list, rows[index].id, filters));
  }

  /** On a phone, the open request hides the list. */
  #toList(focus) {
    const { list, filters } = this.#place;
    const { rows } = this.#listing;
    const row = rows[this.#position] ?? rows.at(-1);
    if (!SIDE_BY_SIDE.matches) this.#visit(linkTo(list, null, filters), { moveFocus: false });
    focus(row?.id);
  }

  async #loadMore() {
    const shown = this.#listing.rows.length;
    await this.#listing.loadMore();
    this.#show();
    this.#queue.focus(this.#listing.rows[shown]?.id);
  }

  async #revoke(id) {
    try {
      await this.#records.fetch(id, () => api.revoke(id));
      fill(byId("mishap"));
    } catch (error) {
      fill(byId("mishap"), notice("bad", "The grant may still stand. ", prose(error.message)));
    }
  }

  #reviewSelected() {
    const { records } = this.#selection;
    if (records.length === 0) return;
    const { hasDraft } = this.#reader;
    const context = { me: this.me, records: this.#records, namesAgent: this.#namesAgent, hasDraft };
    this.#review = new Review(records, context, () => {
      this.#review = null;
      // The button that opened it goes when nothing is selected any more.
      if (byId("selection").hidden) this.#toList((id) => this.#queue.focus(id));
    });
  }

  get #namesAgent() {
    return this.#records.names.agent.size > 1;
  }

  #show() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    const { list, id, filters } = this.#place;
    const isOut = showConnection(this.#stream, this.#listing);
    const waiting = isOut ? "This will load when the service is back." : "Loading…";
    this.#listing.topUp();
    const { names, hasSensitive } = this.#records;
    const context = { namesAgent: this.#namesAgent, waiting, hasSensitive };
    this.#queue.show(this.#listings, this.#place, context);
    this.#filters.suggest(names);
    byId("inbox").classList.toggle("reading", id !== null);
    byId("back").href = linkTo(list, null, filters);
    const position = this.#listing.rows.findIndex((record) => record.id === id);
    if (position >= 0) this.#position = position;
    this.#showNext();
    this.#reader.show(waiting);
    this.#review?.update();
  }

  /** After a decision, it leads on through the list as that is filtered and ordered. */
  #showNext() {
    const { list, id, filters } = this.#place;
    const isWorking = list === "pending";
    const { rows } = isWorking ? this.#listing : this.#listings.get("pending");
    const onward = [...rows.slice(isWorking ? this.#position : 0), ...rows];
    const next = onward.find((record) => record.canDecide);
    const open = this.#records.get(id);
    byId("next").hidden = !next || !open || open.canDecide;
    if (next) byId("next").href = linkTo("pending", next.id, isWorking ? filters : {});
  }
}
