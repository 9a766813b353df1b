// The list beside the open request. The address alone says which is open; no event changes it.

import { Detail } from "./detail.js";
import { announce, byId, fill, h, notice } from "./dom.js";
import { focusRow, linkTo, showQueue } from "./queue.js";
import { LISTS, Records } from "./records.js";
import { follow } from "./stream.js";
import { prose } from "./text.js";

const SIDE_BY_SIDE = matchMedia("(width >= 48rem)");
const NEWS = {
  approval_required: "New request",
  approval_vote: "Signed",
  approval_reminder: "Still waiting",
  approval_escalated: "Escalated",
  approval_reassigned: "Reassigned",
};

function currentPlace() {
  const [, list, id = null] = location.hash.match(/^#(\w+)(?:\/([\w-]+))?/) ?? [];
  return { list: Object.hasOwn(LISTS, list) ? list : "pending", id };
}

export class Inbox {
  #records = new Records(() => this.#showSoon());
  /** The open request, and any other with a draft. */
  #details = new Map();
  #place = currentPlace();
  #hasOpened = false;
  #frame;

  constructor(me) {
    this.me = me;
    addEventListener("hashchange", () => this.#go({ moveFocus: true }));
    byId("more").addEventListener("click", () => this.#loadMore());
    this.#show();
  }

  /** Keeps the page current until `signal` aborts. */
  follow(signal) {
    return follow({
      signal,
      onStart: () => this.#load(),
      onApproval: (record, event) => {
        this.#records.hear(record);
        if (event === "approval_outcome") this.#records.recheckQueued(record.threadId);
        const news = event === "approval_required" && record.editedBy ? "Edited" : NEWS[event];
        if (news) announce(`${news}: `, prose(record.description));
      },
      onLive: (isLive) => {
        const [state, text] = isLive ? ["live", "Live"] : ["lost", "Reconnecting…"];
        if (byId("connection").className !== state)
          fill(byId("connection"), text).className = state;
      },
    });
  }

  async #load() {
    await this.#records.reload();
    const { list, id } = currentPlace();
    const [first] = this.#records.list(list);
    if (!this.#hasOpened && !id && first && SIDE_BY_SIDE.matches) {
      history.replaceState(null, "", linkTo(list, first.id));
    }
    this.#hasOpened = true;
    await this.#go({ moveFocus: false });
  }

  async #loadMore() {
    const { list } = this.#place;
    const shown = this.#records.list(list).length;
    fill(byId("trouble"));
    try {
      await this.#records.loadMore(list);
      this.#show();
      focusRow(this.#records.list(list)[shown]?.id);
    } catch (error) {
      fill(byId("trouble"), notice("bad", error.message));
    }
  }

  async #go({ moveFocus }) {
    const left = this.#place.id;
    const place = (this.#place = currentPlace());
    for (const [id, detail] of this.#details) {
      if (id !== place.id && !detail.hasDraft) this.#details.delete(id);
    }
    const isKnown = this.#records.get(place.id);
    this.#show();
    if (!place.id) {
      if (moveFocus && !SIDE_BY_SIDE.matches) focusRow(left);
      return;
    }
    if (moveFocus) this.#details.get(place.id)?.focus();
    // Even a known one is fetched again: the stream does not tell of a revoked grant.
    try {
      await this.#records.fetch(place.id);
    } catch (error) {
      const missing = "There is no such request, or it is not meant for you.";
      place.problem = error.status === 404 ? missing : error.message;
      if (error.status === 404) this.#records.forget(place.id);
    }
    this.#show();
    if (moveFocus && !isKnown) this.#details.get(place.id)?.focus();
  }

  #showSoon() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#show());
  }

  #show() {
    const { list, id } = this.#place;
    const record = this.#records.get(id);
    showQueue(this.#records, this.#place);
    byId("inbox").classList.toggle("reading", id !== null);
    byId("back").href = `#${list}`;

    const next = this.#records.list("pending").find((each) => each.canDecide);
    byId("next").hidden = !next || !record || record.status === "pending";
    if (next) byId("next").href = linkTo("pending", next.id);

    const element = record ? this.#detailOf(record).element : this.#placeholder();
    if (byId("detail").firstChild !== element)
      fill(byId("detail"), element).parentNode.scrollTop = 0;
  }

  #detailOf(record) {
    if (!this.#details.has(record.id)) {
      this.#details.set(record.id, new Detail(record, this.me, this.#records));
    }
    const detail = this.#details.get(record.id);
    detail.update(record);
    return detail;
  }

  #placeholder() {
    const { id, problem } = this.#place;
    return h("p.placeholder", id ? (problem ?? "Loading…") : "Choose a request to review it.");
  }
}
