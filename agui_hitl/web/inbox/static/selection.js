// The requests that are ticked to be decided together. They stay ticked while the filters change.

import { byId, h, say } from "./dom.js";

export class Selection {
  #ids = new Set();
  #offered = [];
  #records;
  #onChange;

  constructor(records, onChange) {
    this.#records = records;
    this.#onChange = onChange;
    byId("select-all").addEventListener("change", ({ target }) => {
      for (const { id } of this.#offered) this.toggle(id, target.checked);
    });
    byId("select-none").addEventListener("click", () => {
      this.#ids.clear();
      onChange();
      byId("select-all").focus();
    });
  }

  get records() {
    return [...this.#ids].map(this.#records.get).filter((record) => record?.canDecide);
  }

  toggle(id, isOn = !this.#ids.has(id)) {
    if (isOn && this.#records.get(id)?.canDecide) this.#ids.add(id);
    else this.#ids.delete(id);
    this.#onChange();
  }

  newBox(id) {
    const onchange = ({ target }) => this.toggle(id, target.checked);
    return h("input", { type: "checkbox", onchange });
  }

  showBox(box, { id, canDecide }) {
    box.checked = canDecide && this.#ids.has(id);
    box.hidden = !canDecide;
  }

  /** `listed` is the rows on screen, or null in a list where nothing can be decided. */
  show(listed) {
    this.#ids = new Set(this.records.map(({ id }) => id));
    this.#offered = listed?.filter((record) => record.canDecide) ?? [];
    const ticked = this.#offered.filter(({ id }) => this.#ids.has(id)).length;
    Object.assign(byId("select-all"), {
      checked: ticked > 0 && ticked === this.#offered.length,
      indeterminate: ticked > 0 && ticked < this.#offered.length,
      disabled: this.#offered.length === 0,
    }).parentNode.hidden = !listed;
    byId("selection").hidden = !listed || this.#ids.size === 0;
    const elsewhere = this.#ids.size - ticked;
    const remark = elsewhere > 0 ? `, ${elsewhere} not in view` : "";
    say(byId("selected"), `${this.#ids.size} selected${remark}`);
  }
}
