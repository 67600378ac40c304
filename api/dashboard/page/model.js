/** All that the page knows of the daemon. The views read it, and are redrawn when it changes. */
import { Feed } from "./feed.js";

const TICK_MS = 200;
const OFTEN_MS = 900;
const SELDOM_MS = 5000;

export class Model {
  /** @type {Feed<unknown>[]} */
  #feeds = [];
  /** @type {(() => void)[]} */
  #views = [];
  #isDrawDue = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {Session} session
   */
  constructor(api, session) {
    this.api = api;
    this.session = session;
    /** @type {Feed<Status>} */
    this.status = this.follow("status");
    /** @type {Feed<{vms: Vm[], unlisted?: number}>} */
    this.vms = this.follow("vms");
    /** @type {Feed<{runs: Run[]}>} */
    this.runs = this.follow("runs");
    /** @type {Feed<Samples>} */
    this.history = this.follow("history", SELDOM_MS);
    /** @type {Feed<{tenants: Tenant[]}>} */
    this.tenants = this.follow("tenants", SELDOM_MS);
    /** @type {Feed<{usage: Usage[]}>} */
    this.usage = this.follow("usage", SELDOM_MS);
  }

  /** Whether the key sees only one tenant, and so nothing of the host. */
  get isScoped() {
    return this.status.value !== undefined && !this.status.value.capacity;
  }

  /** Whether it may do more than read. */
  get mayAct() {
    return this.session.role !== "dashboard";
  }

  /**
   * @template Value
   * @param {string} path
   * @returns {Feed<Value>}
   */
  follow(path, period = OFTEN_MS) {
    const feed = new Feed(this.api, path, period, () => this.redraw());
    this.#feeds.push(feed);
    return feed;
  }

  /** @param {Feed<unknown> | undefined} feed */
  unfollow(feed) {
    this.#feeds = this.#feeds.filter((other) => other !== feed);
  }

  /** @param {() => void} draw */
  onChange(draw) {
    this.#views.push(draw);
  }

  /** At most once a frame. */
  redraw() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      for (const draw of this.#views) draw();
    });
  }

  /** A tab that nobody looks at asks nothing, so a private daemon can still fall idle. */
  start() {
    const tick = () => document.hidden || this.#feeds.forEach((feed) => feed.poll());
    setInterval(tick, TICK_MS);
    tick();
    this.redraw();
  }
}
