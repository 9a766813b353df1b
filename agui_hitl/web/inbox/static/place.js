// The address says all that is on screen: `#LIST/ID?FILTERS`. A browser sends none of it anywhere.

import { LISTS } from "./lists.js";

/** Named as `GET /approvals` names them. */
const FILTERS = ["q", "toolName", "agent", "requestedBy", "canDecide", "sort"];

export function currentPlace() {
  const [, name, id = null, query] = location.hash.match(/^#(\w+)(?:\/([\w-]+))?(\?.*)?/) ?? [];
  const list = Object.hasOwn(LISTS, name) ? name : "pending";
  return { list, id, filters: fitting(list, Object.fromEntries(new URLSearchParams(query))) };
}

export function linkTo(list, id, filters = {}) {
  const query = new URLSearchParams(fitting(list, filters)).toString();
  return `#${list}${id ? `/${id}` : ""}${query && `?${query}`}`;
}

/** The filters that mean something in this list, in one order, so that a view has one address. */
function fitting(list, filters) {
  const fits = {
    q: (text) => text.trim(),
    canDecide: (value) => list === "pending" && value === "true",
    sort: (order) => LISTS[list].orders.indexOf(order) > 0,
  };
  const names = FILTERS.filter((name) => filters[name] && (fits[name]?.(filters[name]) ?? true));
  return Object.fromEntries(names.map((name) => [name, filters[name]]));
}
