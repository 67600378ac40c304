/**
 * Signing in and out. A ticket from the link, or a key from the form, is traded for a session. Only
 * that is kept, and only by this tab.
 */
import { Api, explain } from "./api.js";
import { field, find, say } from "./dom.js";

const SIGN_OUT_TIMEOUT_MS = 5000;
const TICKET = /^#ticket=(\w+)$/;
const SECRET = /^\w+$/;

/** @param {string} secret */
async function trade(secret) {
  /** @type {Session} */
  const session = await new Api(secret).call("POST", "session");
  sessionStorage.setItem("session", JSON.stringify(session));
  return session;
}

/**
 * @param {string} problem
 * @returns {Promise<Session>}
 */
function askForKey(problem) {
  const [gate, key, notice] = [find("gate"), field("key"), find("gate-problem")];
  say(notice, problem);
  gate.hidden = false;
  key.focus();

  return new Promise((resolve) => {
    find("sign-in").addEventListener("submit", async (event) => {
      event.preventDefault();
      const secret = key.value.trim();
      key.value = "";
      if (!SECRET.test(secret)) return say(notice, "That is no API key. One begins with e2b_.");
      try {
        resolve(await trade(secret));
        gate.hidden = true;
      } catch (error) {
        say(notice, explain(error));
      }
    });
  });
}

/** @returns {Promise<Session>} */
export async function signIn() {
  const ticket = location.hash.match(TICKET)?.[1];
  let problem = sessionStorage.getItem("problem") ?? "";

  sessionStorage.removeItem("problem");
  addEventListener("hashchange", () => TICKET.test(location.hash) && location.reload());
  if (ticket) {
    history.replaceState(null, "", location.pathname);
    // If the link is dead, the page must not go on as whoever was signed in before.
    sessionStorage.removeItem("session");
    await trade(ticket).catch((error) => (problem = explain(error)));
  }
  return JSON.parse(sessionStorage.getItem("session") ?? "null") ?? askForKey(problem);
}

/** Loading the page anew is the sure way to drop all that it has shown. @param {string} problem */
export function forget(problem) {
  if (!sessionStorage.getItem("session")) return;
  sessionStorage.clear();
  sessionStorage.setItem("problem", problem);
  location.reload();
}

/** @param {Api} api */
export async function signOut(api) {
  // At once, so that a poll which finds the session gone is not taken for news.
  sessionStorage.clear();
  await api
    .send("DELETE", "session", { signal: AbortSignal.timeout(SIGN_OUT_TIMEOUT_MS) })
    .catch((error) =>
      sessionStorage.setItem(
        "problem",
        `${explain(error)} The session is forgotten here, but lasts until it expires.`,
      ),
    );
  location.reload();
}
