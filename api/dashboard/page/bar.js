/** The top of the page: who and where we are, and whether what is shown can be trusted. */
import { find, say, setText } from "./dom.js";
import { moment, timeOfDay } from "./format.js";

const DRAINING = "This host is draining, and takes no new work.";

/** @param {import("./model.js").Model} model */
export function startBar(model) {
  const { role, tenant, expires_at } = model.session;

  setText(
    find("who"),
    { operator: "Operator", tenant: `Tenant ${tenant}`, dashboard: "Read-only" }[role],
  );
  find("who").title = `Signed in until ${moment(expires_at)}`;

  model.onChange(() => {
    const { value: status, problem: outage } = model.status;
    const feeds = [model.status, model.vms, model.runs, model.history, model.tenants, model.usage];
    const { problem, goodAt } = feeds.find((feed) => feed.problem && feed.isWanted()) ?? {};

    if (status)
      setText(
        find("host"),
        `v${status.version} · ${status.accel === "kvm" ? "KVM" : "emulated host"}`,
      );
    find("main").classList.toggle("stale", Boolean(outage && status));

    if (problem) {
      const since = goodAt ? ` Last up to date at ${timeOfDay(goodAt)}.` : "";
      say(find("link"), outage ? "Offline" : "Delayed", outage ? "bad" : "warn");
      say(find("banner"), `${problem}${since} Trying again…`, outage ? "bad" : "warn");
    } else if (status) {
      say(find("link"), status.draining ? "Draining" : "Live", status.draining ? "warn" : "good");
      say(find("banner"), status.draining && DRAINING, "warn");
    }
  });
}
