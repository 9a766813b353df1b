// The listings that the page keeps current: the one on screen, and those whose counts it shows.

import { Listing } from "./listing.js";
import { linkTo } from "./place.js";

export const MINE = { canDecide: "true" };

export class Listings {
  /** By address. */
  #kept = new Map();
  #counted;
  #isStarted = false;
  #records;
  #onChange;

  constructor(me, records, onChange) {
    this.#records = records;
    this.#onChange = onChange;
    const views = ["pending", "unknown", "granted"].map((list) => ({ list, filters: {} }));
    // Without auth there is one user, and everything waits for them.
    if (me.auth) views.push({ list: "pending", filters: MINE });
    this.#counted = views.map((view) => this.#keep(view));
  }

  get = (list, filters) => this.#kept.get(linkTo(list, null, filters));

  /** Gives the listing for a view, and lets go of the view before. */
  open(view) {
    const listing = this.get(view.list, view.filters) ?? this.#keep(view);
    for (const [address, other] of this.#kept) {
      if (other === listing || this.#counted.includes(other)) continue;
      other.close();
      this.#kept.delete(address);
    }
    return listing;
  }

  /** Loads them all. Call it once the stream's position is fixed. */
  async start() {
    this.#isStarted = true;
    const listings = [...this.#kept.values()];
    await Promise.all(listings.map((listing) => listing.load()));
    const outage = listings.find(({ problem }) => problem?.mayPass);
    if (outage) throw outage.problem;
  }

  /** A stream that resumes brings what happened meanwhile, which a count may include by now. */
  resume() {
    for (const listing of this.#kept.values()) listing.expectOldNews();
  }

  hear(record, event) {
    for (const listing of this.#kept.values()) listing.hear(record, event);
  }

  #keep(view) {
    const listing = new Listing(view, this.#records, this.#onChange);
    this.#kept.set(linkTo(view.list, null, view.filters), listing);
    if (this.#isStarted) listing.load();
    return listing;
  }
}
