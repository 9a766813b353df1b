// The tabs and rows on the left. Both are updated in place, so that the focus stays put.

import { button, byId, fill, h, say } from "./dom.js";
import { narrows } from "./filters.js";
import { MINE } from "./listings.js";
import { LISTS } from "./lists.js";
import { linkTo } from "./place.js";
import { summary } from "./rows.js";

export { linkTo };

/** The service matches so short a run of letters or digits only whole: "A-30" is not "A-3004". */
const SHORT_END = /(?:(?<!\p{L})\p{Cased}{1,2}|(?<!\d)\d{1,2})$/u;
const NUMBER = new Intl.NumberFormat("en");
const figure = ({ total, isExact }) => `${NUMBER.format(total)}${isExact ? "" : "+"}`;

export class Queue {
  #tabs = Object.keys(LISTS).map((name) => [name, h("a")]);
  #rows = new Map();
  #listing;
  #selection;
  #revoke;

  constructor(selection, revoke) {
    this.#selection = selection;
    this.#revoke = revoke;
    fill(
      byId("tabs"),
      this.#tabs.map(([, tab]) => tab),
    );
  }

  /** The id of the row that holds the focus, if one does. */
  get focused() {
    return [...this.#rows].find(([, row]) => row.item.contains(document.activeElement))?.[0];
  }

  focus(id) {
    this.#rows.get(id)?.link.focus();
  }

  reveal(id) {
    this.#rows.get(id)?.item.scrollIntoView({ block: "nearest" });
  }

  /** `waiting` is what to say while there is no list to show. */
  show(listings, place, { namesAgent, waiting, hasSensitive }) {
    const listing = listings.get(place.list, place.filters);
    if (listing !== this.#listing) {
      this.#listing = listing;
      this.#rows.clear();
      fill(byId("rows"));
      byId("scroller").scrollTop = 0;
    }
    const listed = listing.isLoaded ? listing.rows : [];
    this.#showTabs(listings, place);
    this.#showRows(listed, place, namesAgent);
    this.#selection.show(place.list === "pending" ? listed : null);
    showTotal(listing, place);
    byId("more").hidden = !listing.hasMore;
    const remark = remarkOn(listing, place, waiting, hasSensitive);
    say(byId("empty"), remark).hidden = !remark;
  }

  #showTabs(listings, { list, filters }) {
    for (const [name, tab] of this.#tabs) {
      const count = name !== "decided" && listings.get(name).count;
      const hasAny = count && count.total > 0;
      const text = hasAny ? `${LISTS[name].title} ${figure(count)}` : LISTS[name].title;
      if (tab.textContent !== text) {
        fill(tab, LISTS[name].title, hasAny && [" ", h("span.count", figure(count))]);
      }
      // A search goes along, since what is not waiting may have been decided.
      tab.href = linkTo(name, null, filters);
      tab.ariaCurrent = name === list ? "page" : null;
      tab.hidden = ["unknown", "granted"].includes(name) && !hasAny && name !== list;
    }
    const mine = listings.get("pending", MINE);
    say(byId("mine-count"), mine?.isLoaded ? figure(mine.count) : "");
  }

  #showRows(listed, place, namesAgent) {
    const [before, focused] = [this.#rows, this.focused];
    this.#rows = new Map(listed.map(({ id }) => [id, before.get(id) ?? this.#newRow(id, place)]));
    for (const [id, row] of before) if (!this.#rows.has(id)) row.item.remove();
    let following = byId("rows").firstChild;
    for (const record of listed) {
      const row = this.#rows.get(record.id);
      if (row.record !== record || row.namesAgent !== namesAgent) {
        Object.assign(row, { record, namesAgent });
        fill(row.link, summary(record, place.list, namesAgent));
        if (row.box) row.box.ariaLabel = `Select: ${record.description}`;
        if (row.revoke) row.revoke.ariaLabel = `Revoke the grant made with: ${record.description}`;
      }
      row.link.ariaCurrent = record.id === place.id ? "true" : null;
      if (row.box) this.#selection.showBox(row.box, record);
      if (row.item === following) following = following.nextSibling;
      else byId("rows").insertBefore(row.item, following);
    }
    if (focused && !this.#rows.has(focused)) {
      // To a link, so that a key on its way to the row that left selects and revokes nothing.
      const heir = listed[[...before.keys()].indexOf(focused)] ?? listed.at(-1);
      if (heir) this.focus(heir.id);
      else byId("tabs").querySelector("[aria-current]").focus();
    }
  }

  #newRow(id, { list, filters }) {
    const link = h("a.row", { href: linkTo(list, id, filters) });
    const box = list === "pending" && this.#selection.newBox(id);
    // The second click of a double click would land on the grant that has moved up.
    const onRevoke = (event) => event.detail > 1 || this.#revoke(id);
    const revoke = list === "granted" && button("danger.small", "Revoke", onRevoke);
    return { item: h("li", box && h("label.pick", box), link, revoke), link, box, revoke };
  }
}

function showTotal(listing, { list, filters }) {
  const { count } = listing;
  const noun = narrows(filters) ? "match" : list === "granted" ? "grant" : "request";
  const ending = count.total === 1 && count.isExact ? "" : noun === "match" ? "es" : "s";
  say(byId("total"), listing.isLoaded ? `${figure(count)} ${noun}${ending}` : "");
  // What a search found is read out. A count that only follows the news would be noise.
  byId("total").ariaLive = narrows(filters) ? "polite" : null;
}

function remarkOn(listing, { list, filters }, waiting, hasSensitive) {
  if (!listing.isLoaded && (!listing.problem || listing.problem.mayPass)) return waiting;
  if (listing.problem) return listing.problem.mayPass ? "" : listing.problem.message;
  if (listing.rows.length > 0) return "";
  if (listing.hasMore) return narrows(filters) ? "Nothing has matched so far." : waiting;
  if (!narrows(filters)) return LISTS[list].empty;
  const isOnlyMine = Object.keys(filters).every((name) => name in MINE || name === "sort");
  if (isOnlyMine) return "Nothing is waiting for you.";
  const { q = "" } = filters;
  const sentences = [
    `Nothing in ${LISTS[list].title} matches.`,
    SHORT_END.test(q) && "It takes three letters or three digits to find the start of a word.",
    q && hasSensitive && "Sensitive values are shown, but are not searched.",
    q && list === "pending" && "If it has been decided, it is in History.",
  ];
  return sentences.filter(Boolean).join(" ");
}
