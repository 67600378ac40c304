/** The kinds of column that the lists have. */
import { make, meter, say, setText } from "./dom.js";

/** @template Item @typedef {import("./table.js").Column<Item>} Column */

/**
 * @template Item
 * @param {string} title
 * @param {string} flex
 * @param {string} classes
 * @param {(item: Item) => string} text
 * @param {(item: Item) => number | string} order
 * @returns {Column<Item>}
 */
export function textColumn(title, flex, classes, text, order = text) {
  return { title, flex, classes, order, fill: (cell) => (item) => setText(cell, text(item)) };
}

/**
 * @template Item
 * @param {string} title
 * @param {string} flex
 * @param {(item: Item) => [string, Tone]} describe
 * @returns {Column<Item>}
 */
export function badgeColumn(title, flex, describe) {
  return {
    title,
    flex,
    order: (item) => describe(item)[0],
    fill(cell) {
      const badge = cell.appendChild(make("span", { class: "badge" }));
      return (item) => say(badge, ...describe(item));
    },
  };
}

/**
 * @template Item
 * @param {string} title
 * @param {string} flex
 * @param {string} classes
 * @param {(item: Item) => {part: number, whole?: number | null, tone?: Tone}} measure
 * @param {(item: Item) => string} text
 * @returns {Column<Item>}
 */
export function meterColumn(title, flex, classes, measure, text) {
  return {
    title,
    flex,
    classes: `number metered ${classes}`,
    order: (item) => measure(item).part,
    fill(cell) {
      const [label, bar] = [make("span"), meter()];
      cell.append(make("div", { class: "amount" }, label, bar.element));
      return (item) => {
        const { part, whole, tone } = measure(item);
        setText(label, text(item));
        bar.set(part, whole, tone);
      };
    },
  };
}
