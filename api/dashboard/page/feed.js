/** One route of the API, polled. */
import { explain } from "./api.js";

const TIMEOUT_MS = 15_000;
const RETRY_MS = 2000;

/** @template Value */
export class Feed {
  /** The last good reply. It stays the same object while nothing changes. @type {Value | undefined} */
  value;
  /** Why the last try failed; empty if it did not. */
  problem = "";
  /** When it last did not, in ms since 1970; 0 if never. */
  goodAt = 0;
  isWanted = () => true;

  #api;
  #path;
  #period;
  #onChange;
  #etag = "";
  #dueAt = 0;
  #isBusy = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {string} path
   * @param {number} period in ms, from a reply to the next request
   * @param {() => void} onChange
   */
  constructor(api, path, period, onChange) {
    this.#api = api;
    this.#path = path;
    this.#period = period;
    this.#onChange = onChange;
  }

  /** Asks if it is time to. A slow daemon never has two requests of one feed. */
  async poll() {
    if (this.#isBusy || performance.now() < this.#dueAt || !this.isWanted()) return;
    this.#isBusy = true;
    this.problem = await this.#fetch().then(() => "", explain);
    if (!this.problem) this.goodAt = Date.now();
    this.#dueAt = performance.now() + (this.problem ? RETRY_MS : this.#period);
    this.#isBusy = false;
    this.#onChange();
  }

  async #fetch() {
    const reply = await this.#api.send("GET", this.#path, {
      headers: this.#etag ? { "If-None-Match": this.#etag } : {},
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (reply.status === 304) return;
    this.value = await reply.json();
    this.#etag = reply.headers.get("ETag") ?? "";
  }
}
