/** One tab's table with what feeds and filters it, and what it says when it has no rows. */
import { find, make, setText } from "./dom.js";
import { Table } from "./table.js";

/**
 * @template Item
 * @typedef {object} ListPlan
 * @property {string} id of its tab's panel
 * @property {string} noun
 * @property {[string, string]} ifNone a title and a hint
 * @property {import("./table.js").Column<Item>[]} columns
 * @property {import("./feed.js").Feed<unknown>[]} feeds
 * @property {() => Item[]} items called once every feed has a value
 * @property {(item: Item, filter: import("./filters.js").Filter) => boolean} matches
 * @property {(item: Item) => void} onPick
 * @property {(shown: number, all: number) => void} [onCount]
 */

/** @param {() => void} onClear */
function makePlaceholder(onClear) {
  const [title, hint, clear] = [make("h2"), make("p"), make("button", {}, "Clear the filters")];
  const element = make("div", { class: "empty" }, title, hint, clear);

  clear.addEventListener("click", onClear);
  return {
    element,
    /** @param {{texts: string[], isBusy?: boolean, isFiltered?: boolean} | undefined} state */
    set(state) {
      element.hidden = !state;
      element.setAttribute("aria-busy", `${Boolean(state?.isBusy)}`);
      clear.hidden = !state?.isFiltered;
      setText(title, state?.texts[0] ?? "");
      setText(hint, state?.texts[1] ?? "");
    },
  };
}

/**
 * @template {{id: string}} Item
 * @param {import("./model.js").Model} model
 * @param {import("./filters.js").Filters} filters
 * @param {ListPlan<Item>} plan
 */
export function startList(model, filters, plan) {
  const table = new Table(plan.noun, plan.columns, plan.onPick);
  const placeholder = makePlaceholder(() => filters.clear());
  /** @type {unknown[]} */
  let inputs = [];
  let [all, shown] = [0, 0];

  function refill() {
    const items = plan.items();
    const matching = items.filter((item) => plan.matches(item, filters.current));
    [all, shown] = [items.length, matching.length];
    table.show(matching);
    plan.onCount?.(shown, all);
  }

  /** @param {boolean} isLoaded */
  function whyEmpty(isLoaded) {
    const problem = plan.feeds.find((feed) => feed.problem)?.problem;
    if (!isLoaded && problem)
      return { texts: [`Cannot load the ${plan.noun}`, `${problem} Trying again…`] };
    if (!isLoaded) return { texts: ["Loading…"], isBusy: true };
    if (all === 0) return { texts: plan.ifNone };
    return { texts: [`No ${plan.noun} match`], isFiltered: true };
  }

  find(plan.id).append(table.element, placeholder.element);
  model.onChange(() => {
    const now = [filters.current, ...plan.feeds.map((feed) => feed.value)];
    const isLoaded = !now.includes(undefined);

    if (isLoaded && now.some((input, i) => input !== inputs[i])) refill();
    else table.draw();
    inputs = now;
    placeholder.set(shown > 0 ? undefined : whyEmpty(isLoaded));
  });
  return table;
}
