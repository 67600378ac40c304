/** Numbers as people read them. */

export const NONE = "–";
export const MIB = 2 ** 20;

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** With a decimal while that still matters. @param {number} value */
export const number = (value) => (value < 100 ? TENTHS : WHOLE).format(value);

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), BYTE_UNITS.length - 1);
  return `${number(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** @param {number} value */
export const mib = (value) => bytes(value * MIB);

/** In whole seconds, and at most two units. @param {number} ms */
export function age(ms) {
  const seconds = Math.floor(Math.max(ms, 0) / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${number(ms)} ms`;
  return ms < 60_000 ? `${number(ms / 1000)} s` : age(ms);
}

/** In the viewer's time zone. @param {number} ms since 1970 */
export const timeOfDay = (ms) => new Date(ms).toTimeString().slice(0, "00:00:00".length);

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** A word of the API's, such as out_of_memory. @param {string} name */
export const word = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
