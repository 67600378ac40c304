/** The controls above the lists. */
import { field, find, make } from "./dom.js";

/** @typedef {ReturnType<typeof read>} Filter */

function read() {
  const words = field("filter-text").value.toLowerCase().split(/\s+/).filter(Boolean);
  return {
    state: field("filter-state").value,
    kind: field("filter-kind").value,
    outcome: field("filter-outcome").value,
    tenant: field("filter-tenant").value,
    /** Whether each typed word is in one of these. @param {() => string[]} texts */
    finds(texts) {
      const text = words.length > 0 ? texts().join("\n").toLowerCase() : "";
      return words.every((word) => text.includes(word));
    },
  };
}

export class Filters {
  /** A new object after each change. */
  current = read();

  #model;
  #form = /** @type {HTMLFormElement} */ (find("filters"));
  #tenants = field("filter-tenant");

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.#model = model;
    this.#form.addEventListener("input", () => this.#apply());
    this.#form.addEventListener("change", () => this.#apply());
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    model.onChange(() => {
      // Its list may be open, and would jump.
      if (document.activeElement !== this.#tenants) this.#offer(this.#tenants.value);
    });
  }

  clear() {
    this.#form.reset();
    this.#apply();
    field("filter-text").focus();
  }

  /** @param {string} tenant */
  only(tenant) {
    this.#form.reset();
    this.#offer(tenant);
    this.#apply();
  }

  #apply() {
    this.current = read();
    this.#model.redraw();
  }

  /** Lists the tenants that have something to show, and chooses one. @param {string} chosen */
  #offer(chosen) {
    const { vms, runs } = this.#model;
    const owned = [...(vms.value?.vms ?? []), ...(runs.value?.runs ?? [])];
    const names = [...new Set(owned.map((item) => item.tenant)).add(chosen)].filter(Boolean).sort();
    const [any, ...offered] = this.#tenants.children;

    if (names.join() !== offered.map((option) => option.textContent).join())
      this.#tenants.replaceChildren(any, ...names.map((name) => make("option", {}, name)));
    this.#tenants.value = chosen;
  }
}
