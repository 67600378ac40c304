/**
 * A list of any length, to sort and to pick from. Only the rows in view have elements. Each keeps
 * its element while it stays in view, and the focus is on the list as a whole, so a refresh takes
 * neither the focus nor a selection away.
 */
import { make } from "./dom.js";

const ROW_PX = 40;
const HEAD_PX = 32;
const SPARE_ROWS = 6;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {string} flex its width, as in CSS
 * @property {string} [classes]
 * @property {Node} [heading] in place of the title
 * @property {(item: Item) => number | string} [order]
 * @property {(cell: HTMLElement) => (item: Item) => void} fill returns what keeps a new cell current
 */

/** @template {{id: string}} Item */
export class Table {
  #selected = "";
  #columns;
  #onPick;
  #head = make("div", { role: "row", class: "head", "aria-rowindex": "1" });
  #body = make("div", { role: "rowgroup", class: "rows" });
  /** @type {Map<string, {element: HTMLElement, cells: ((item: Item) => void)[]}>} */
  #rows = new Map();
  /** @type {Item[]} */
  #given = [];
  /** @type {Item[]} */
  #items = [];
  /** @type {{order: (item: Item) => number | string, sign: number} | undefined} */
  #sort;
  /** The keyboard's place: an id, and where that was last seen. */
  #current = { id: "", index: 0 };

  /**
   * @param {string} name
   * @param {Column<Item>[]} columns
   * @param {(item: Item) => void} onPick
   */
  constructor(name, columns, onPick) {
    this.#columns = columns;
    this.#onPick = onPick;
    this.#head.append(...columns.map((column) => this.#makeHeading(column)));
    this.element = make(
      "div",
      { role: "grid", class: "grid", tabindex: "0", "aria-label": name },
      this.#head,
      this.#body,
    );
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {Item[]} items */
  show(items) {
    const first = Math.floor(this.element.scrollTop / ROW_PX);
    const anchor = first > 0 && !this.#sort ? this.#items[first]?.id : undefined;
    const top = this.element.scrollTop;

    this.#given = items;
    this.#items = this.#sorted();
    this.#body.style.height = `${items.length * ROW_PX}px`;
    this.element.setAttribute("aria-rowcount", `${items.length + 1}`);

    // Rows that come and go above the view must not move what is in it.
    const moved = anchor ? this.#indexOf(anchor, first) - first : 0;
    if (moved) this.element.scrollTop = top + moved * ROW_PX;
    this.#setCurrent(this.#indexOf(this.#current.id, this.#current.index), this.#current.id !== "");
    this.draw();
  }

  /** Marks the item that is open elsewhere on the page. @param {string} id */
  select(id) {
    if (id === this.#selected) return;
    this.#selected = id;
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const from = Math.max(Math.floor(scrollTop / ROW_PX) - SPARE_ROWS, 0);
    const shown = this.#items.slice(
      from,
      Math.ceil((scrollTop + clientHeight) / ROW_PX) + SPARE_ROWS,
    );
    const ids = new Set(shown.map((item) => item.id));

    for (const [id, row] of this.#rows) {
      if (ids.has(id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    this.element.removeAttribute("aria-activedescendant");
    shown.forEach((item, i) => this.#drawRow(item, from + i));
  }

  /**
   * @param {Item} item
   * @param {number} index
   */
  #drawRow(item, index) {
    const { element, cells } = this.#rows.get(item.id) ?? this.#addRow(item.id);
    const isCurrent = index === this.#current.index;

    element.style.top = `${index * ROW_PX}px`;
    element.setAttribute("aria-rowindex", `${index + 2}`);
    element.setAttribute("aria-selected", `${item.id === this.#selected}`);
    element.classList.toggle("current", isCurrent);
    if (isCurrent) this.element.setAttribute("aria-activedescendant", element.id);
    for (const update of cells) update(item);
  }

  /** @param {string} id */
  #addRow(id) {
    const element = make("div", { role: "row", id: `${this.element.parentElement?.id}-${id}` });
    const cells = this.#columns.map((column) =>
      column.fill(element.appendChild(makeCell("gridcell", column))),
    );
    const row = { element, cells };

    element.addEventListener("click", () => {
      const isSelectingText =
        element.contains(getSelection()?.anchorNode ?? null) && !getSelection()?.isCollapsed;
      if (!isSelectingText) this.#pick(this.#indexOf(id, 0));
    });
    this.#body.append(element);
    this.#rows.set(id, row);
    return row;
  }

  /** @param {Column<Item>} column */
  #makeHeading(column) {
    const { order, title, heading, classes } = column;
    const cell = makeCell("columnheader", column);
    const button = order && make("button", {}, title);
    const firstSign = classes?.includes("number") ? -1 : 1;

    cell.append(heading ?? button ?? title);
    button?.addEventListener("click", () => {
      // One way, then the other, then as the daemon has them.
      const last = this.#sort?.order === order ? this.#sort?.sign : 0;
      const sign = last === 0 ? firstSign : last === firstSign ? -firstSign : 0;

      for (const other of this.#head.children) other.removeAttribute("aria-sort");
      if (sign) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      this.#sort = order && sign ? { order, sign } : undefined;
      this.element.scrollTop = 0;
      this.show(this.#given);
    });
    return cell;
  }

  #sorted() {
    if (!this.#sort) return this.#given;

    const { order, sign } = this.#sort;
    return this.#given
      .map((item) => ({ item, key: order(item) }))
      .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
      .map(({ item }) => item);
  }

  /**
   * @param {string} id
   * @param {number} otherwise
   */
  #indexOf(id, otherwise) {
    const index = this.#items.findIndex((item) => item.id === id);
    return index < 0 ? otherwise : index;
  }

  /** Until the user has chosen a row, the place is the first, whichever that is. @param {number} wanted */
  #setCurrent(wanted, isChosen = true) {
    const index = Math.max(Math.min(wanted, this.#items.length - 1), 0);
    this.#current = { id: (isChosen && this.#items[index]?.id) || "", index };
  }

  /** @param {number} index */
  #pick(index) {
    this.#setCurrent(index);
    if (this.#items[index]) this.#onPick(this.#items[index]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const room = this.element.clientHeight - HEAD_PX;
    const page = Math.floor(room / ROW_PX);
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
      Enter: 0,
      " ": 0,
    }[event.key];

    if (event.target !== this.element || step === undefined) return;
    event.preventDefault();
    this.#setCurrent(this.#current.index + step);

    const top = this.#current.index * ROW_PX;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, top + ROW_PX - room), top);
    this.draw();
    if (step === 0) this.#pick(this.#current.index);
  }
}

/**
 * @param {string} role
 * @param {{flex: string, classes?: string}} column
 */
function makeCell(role, { flex, classes = "" }) {
  const cell = make("div", { role, class: classes });
  cell.style.flex = flex;
  return cell;
}
