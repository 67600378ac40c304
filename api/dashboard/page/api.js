/**
 * Requests to the public API. Each carries its secret in a header, and there is no cookie, so no
 * other site can make the browser act for the user.
 */

/** The `Date` header has whole seconds, so a smaller difference of clocks cannot be told. */
const SKEW_MIN_MS = 3000;

/** The status is 0 if there was no answer. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The API's messages begin in lower case, and have no full stop. @param {unknown} error */
export function explain(error) {
  const message = error instanceof Refusal ? error.message : "the connection to the daemon broke";
  return `${message[0].toUpperCase()}${message.slice(1).replaceAll("`", "")}.`;
}

/** @param {Response} reply */
async function refusalOf(reply) {
  const body = await reply.json().catch(() => null);
  return new Refusal(
    reply.status,
    body?.error?.message || body?.message || `the answer was HTTP ${reply.status}`,
  );
}

export class Api {
  #secret;
  #onUnknown;
  #skew = 0;

  /**
   * @param {string} secret
   * @param {(refusal: Refusal) => void} [onUnknown] told if the secret is not, or no longer, good
   */
  constructor(secret, onUnknown) {
    this.#secret = secret;
    this.#onUnknown = onUnknown;
  }

  /** The time by the daemon's clock. */
  now() {
    return Date.now() + this.#skew;
  }

  /**
   * Throws a Refusal for all but success and 304.
   * @param {string} method
   * @param {string} path below /v1/
   * @param {{body?: object, headers?: Record<string, string>, signal?: AbortSignal}} options
   */
  async send(method, path, { body, headers, signal } = {}) {
    const reply = await fetch(`../v1/${path}`, {
      method,
      headers: { ...headers, Authorization: `Bearer ${this.#secret}` },
      body: body && JSON.stringify(body),
      cache: "no-store",
      redirect: "error",
      signal,
    }).catch(() => {
      throw new Refusal(0, "the daemon does not answer");
    });
    const skew = Date.parse(reply.headers.get("Date") ?? "") - Date.now();
    this.#skew = Math.abs(skew) > SKEW_MIN_MS ? skew : 0;
    if (reply.ok || reply.status === 304) return reply;

    const refusal = await refusalOf(reply);
    if (reply.status === 401) this.#onUnknown?.(refusal);
    throw refusal;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   */
  async call(method, path, body) {
    return (await this.send(method, path, { body })).json();
  }

  /**
   * Starts a run, which ends when `signal` aborts, and yields its events.
   * @param {object} body
   * @param {AbortSignal} signal
   * @returns {AsyncGenerator<RunEvent>}
   */
  async *run(body, signal) {
    const headers = { Accept: "application/x-ndjson" };
    const reply = await this.send("POST", "runs", { body, headers, signal });
    const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";

    for (let piece; (piece = (await reader?.read())?.value) !== undefined;) {
      const lines = (partial + piece).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  }
}
