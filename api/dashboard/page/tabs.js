/** Which list is shown. The address remembers it. */
import { find } from "./dom.js";

const NAMES = ["vms", "runs", "tenants"];

export class Tabs {
  current = "";
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    for (const name of NAMES) find(`tab-${name}`).addEventListener("click", () => this.show(name));
    find("tabs").addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: NAMES.length - 1 }[event.key];
      if (!step) return;
      this.show(NAMES[(NAMES.indexOf(this.current) + step) % NAMES.length]);
      find(`tab-${this.current}`).focus();
    });
    this.show(NAMES.find((name) => location.hash === `#/${name}`) ?? NAMES[0]);
  }

  /** @param {string} name */
  show(name) {
    this.current = name;
    for (const other of NAMES) {
      find(other).hidden = other !== name;
      find(`tab-${other}`).tabIndex = other === name ? 0 : -1;
      find(`tab-${other}`).setAttribute("aria-selected", `${other === name}`);
    }
    for (const select of find("filters").querySelectorAll("select"))
      select.hidden = !select.dataset.for?.includes(name);
    history.replaceState(null, "", `#/${name}`);
    this.#onChange();
  }
}
