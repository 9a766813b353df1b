// The search box, the filters and the order. They show what the address says, and ask to change it.

import { byId, fill, h } from "./dom.js";
import { same } from "./json.js";
import { LISTS, ORDERS } from "./lists.js";

const TYPING_MS = 300;
const NAMED = ["toolName", "agent", "requestedBy"];

export const narrows = (filters) => Object.keys(filters).some((name) => name !== "sort");

export class Filters {
  #form = byId("filters");
  #controls = this.#form.elements;
  #place;
  #typing;
  #suggested = {};
  #onChange;

  /** `onChange(filters, isRefinement)`. A refinement only goes on typing the same search. */
  constructor(me, onChange) {
    this.#onChange = onChange;
    byId("mine").hidden = byId("by-requestedBy").hidden = !me.auth;
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#apply();
    });
    this.#form.addEventListener("change", () => this.#apply());
    this.#controls.q.addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#apply(), TYPING_MS);
    });
    byId("show-filters").addEventListener("click", () => this.#unfold(byId("named").hidden));
    byId("clear").addEventListener("click", () => {
      this.#controls.q.value = "";
      onChange({ sort: this.#place.filters.sort }, false);
      byId("show-filters").focus();
    });
  }

  focusSearch() {
    this.#controls.q.focus();
    this.#controls.q.select();
  }

  /** Sets the controls, but only when the view changes, so that news never undoes typing. */
  show(place) {
    const { list, filters } = place;
    const before = this.#place;
    this.#place = place;
    if (before?.list === list && same(before.filters, filters)) return;
    clearTimeout(this.#typing);
    const { orders } = LISTS[list];
    const option = (value) => h("option", { value }, ORDERS[value].title);
    if (before?.list !== list) fill(this.#controls.sort, orders.map(option));
    this.#controls.sort.value = filters.sort ?? orders[0];
    this.#controls.sort.hidden = orders.length === 1;
    this.#controls.canDecide.checked = "canDecide" in filters;
    this.#controls.canDecide.disabled = list !== "pending";
    for (const name of ["q", ...NAMED]) {
      const value = filters[name] ?? "";
      if (this.#controls[name].value.trim() !== value) this.#controls[name].value = value;
    }
    const used = NAMED.filter((name) => name in filters).length;
    fill(byId("show-filters"), "Filters", used > 0 && [" ", h("span.count", `${used}`)]);
    if (used > 0) this.#unfold(true);
    byId("clear").hidden = !narrows(filters);
  }

  /** Offers these names, by field. Any other can be typed. */
  suggest(names) {
    byId("by-agent").hidden = names.agent.size < 2 && !this.#place.filters.agent;
    for (const name of NAMED) {
      if (this.#suggested[name] === names[name].size) continue;
      this.#suggested[name] = names[name].size;
      const options = [...names[name]].sort().map((value) => h("option", { value }));
      fill(this.#controls[name].list, options);
    }
  }

  #unfold(isOpen) {
    byId("named").hidden = !isOpen;
    byId("show-filters").ariaExpanded = String(isOpen);
  }

  #apply() {
    clearTimeout(this.#typing);
    const entries = [...new FormData(this.#form)].map(([name, value]) => [name, value.trim()]);
    const filters = Object.fromEntries(entries);
    const { q } = this.#place.filters;
    this.#onChange(filters, Boolean(q && filters.q && q !== filters.q));
  }
}
