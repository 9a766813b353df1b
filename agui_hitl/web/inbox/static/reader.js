// The pane on the right: the open request, and the drafts of those that were open before.

import { Detail } from "./detail.js";
import { byId, fill, h, say } from "./dom.js";
import { paced } from "./pace.js";

const RETRY_MS = 3000;

export class Reader {
  /** The open request, and any other with a draft. */
  #details = new Map();
  #id = null;
  #problem = null;
  #wantsFocus = false;
  #placeholder = h("p.placeholder");
  #me;
  #records;
  #onChange;

  constructor(me, records, onChange) {
    this.#me = me;
    this.#records = records;
    this.#onChange = onChange;
  }

  hasDraft = (id) => Boolean(this.#details.get(id)?.hasDraft);

  open(id) {
    [this.#id, this.#problem, this.#wantsFocus] = [id, null, false];
    for (const [other, detail] of this.#details) {
      if (other !== id && !detail.hasDraft) this.#details.delete(other);
    }
  }

  /** Focuses the open request, as soon as it is there. */
  focus() {
    const detail = this.#details.get(this.#id);
    this.#wantsFocus = !detail?.element.isConnected;
    detail?.focus();
  }

  /** Even a known request is fetched again, since no event tells that a thread was deleted. */
  async fetch() {
    const id = this.#id;
    if (!id) return;
    try {
      await this.#records.fetch(id);
    } catch (error) {
      if (error.status === 404) this.#records.forget(id);
      if (error.mayPass && !this.#records.get(id)) this.#fetchSoon();
      const missing = "There is no such request, or it is not meant for you.";
      if (id === this.#id) this.#problem = error.status === 404 ? missing : error.message;
    }
    this.#onChange();
  }

  #fetchSoon = paced(RETRY_MS, () => this.fetch());

  /** `waiting` is what to say while the request has not come. */
  show(waiting) {
    const record = this.#records.get(this.#id);
    const remark = this.#id ? (this.#problem ?? waiting) : "Choose a request to review it.";
    const element = record ? this.#detailOf(record).element : say(this.#placeholder, remark);
    if (byId("detail").firstChild !== element) {
      fill(byId("detail"), element).parentNode.scrollTop = 0;
    }
    // Not if the person has begun to type elsewhere in the meantime.
    if (this.#wantsFocus && !byId("filters").contains(document.activeElement)) this.focus();
    if (record) this.#wantsFocus = false;
  }

  #detailOf(record) {
    if (!this.#details.has(record.id)) {
      this.#details.set(record.id, new Detail(record, this.#me, this.#records));
    }
    const detail = this.#details.get(record.id);
    detail.update(record);
    return detail;
  }
}
