// The tabs and rows on the left. Both are updated in place, so that the focus stays put.

import { byId, fill, h } from "./dom.js";
import { LISTS } from "./records.js";
import { tally } from "./signatures.js";
import { decider, decisionBadge, outcomeBadge, waitingBadges } from "./status.js";
import { prose } from "./text.js";
import { countdown, moment } from "./time.js";

const tabs = Object.keys(LISTS).map((name) => [name, h("a", { href: `#${name}` })]);
let rows = new Map();

fill(
  byId("tabs"),
  tabs.map(([, tab]) => tab),
);

export const linkTo = (list, id) => `#${list}/${id}`;

export const focusRow = (id) => rows.get(id)?.link.focus();

export function showQueue(records, place) {
  for (const [name, tab] of tabs) {
    const count = name === "decided" ? 0 : records.list(name).length;
    const more = records.hasMore(name) ? "+" : "";
    fill(tab, LISTS[name].title, count > 0 && [" ", h("span.count", `${count}${more}`)]);
    tab.ariaCurrent = name === place.list ? "page" : null;
    tab.hidden = name === "unknown" && count === 0 && name !== place.list;
  }
  showRows(records.list(place.list), place);
  byId("more").hidden = !records.hasMore(place.list);
  byId("empty").hidden = rows.size > 0 || records.hasMore(place.list);
  byId("empty").textContent = records.isLoaded(place.list) ? LISTS[place.list].empty : "Loading…";
}

function showRows(listed, place) {
  const before = rows;
  rows = new Map(listed.map(({ id }) => [id, before.get(id) ?? newRow()]));
  for (const [id, row] of before) if (!rows.has(id)) row.item.remove();
  let following = byId("rows").firstChild;
  for (const record of listed) {
    const row = rows.get(record.id);
    if (row.record !== record) fill(row.link, summary(record));
    row.record = record;
    row.link.href = linkTo(place.list, record.id);
    row.link.ariaCurrent = record.id === place.id ? "true" : null;
    if (row.item === following) following = following.nextSibling;
    else byId("rows").insertBefore(row.item, following);
  }
}

function newRow() {
  const link = h("a.row");
  return { item: h("li", link), link };
}

function summary(record) {
  const line = (left, right) => h("span.line", h("span", left), " ", right);
  const title = h("span.title", prose(record.description));
  if (record.status !== "pending") {
    return [
      title,
      line([decisionBadge(record), decider(record)], outcomeBadge(record)),
      line(moment(record.requestedAt)),
    ];
  }
  const kind = record.kind === "question" ? "Question" : h("code", record.toolName);
  const standing = record.hasVoted ? "You have signed" : "Waiting for someone else";
  const badges = [...waitingBadges(record), tally(record) && h("span.badge.warn", tally(record))];
  return [
    title,
    line([kind, " · ", prose(record.requestedBy)], record.expiresAt && countdown(record.expiresAt)),
    (!record.canDecide || badges.some(Boolean)) &&
      line(!record.canDecide && standing, h("span.badges", badges)),
  ];
}
