/** How full the host is now; or, for a key that sees one tenant, how full its quotas are. */
import { find, make, meter, setText } from "./dom.js";
import { NONE, duration, mib, number } from "./format.js";

/**
 * @typedef {object} Reading
 * @property {string} title
 * @property {number} [part]
 * @property {number | null} [whole]
 * @property {(value: number) => string} [format]
 * @property {Tone} [tone] for one that is no worse for being full
 */

const GAUGE_COUNT = 5;

/**
 * @param {Vm[] | undefined} vms
 * @returns {Reading}
 */
function readCpu(vms) {
  const live = vms?.filter((vm) => vm.use);
  return {
    title: "Busy vCPUs",
    part: live?.reduce((sum, vm) => sum + (vm.use?.cpu_percent ?? 0) / 100, 0),
    whole: live?.reduce((sum, vm) => sum + vm.cpus, 0),
    tone: "good",
  };
}

/**
 * @param {import("./model.js").Model} model
 * @returns {Reading[]}
 */
function readHost({ status, vms }) {
  const { capacity, pool } = status.value ?? {};
  return [
    { title: "VMs", part: capacity?.vms_used, whole: capacity?.vms },
    { title: "Memory", part: capacity?.memory_mib_used, whole: capacity?.memory_mib, format: mib },
    readCpu(vms.value?.vms),
    { title: "Warm pool", part: pool?.ready, whole: pool?.size, tone: "good" },
    { title: "Queue", part: capacity?.queued, whole: capacity?.queue },
  ];
}

/**
 * @param {import("./model.js").Model} model
 * @returns {Reading[]}
 */
function readQuotas({ tenants, vms }) {
  const { used, quotas } = tenants.value?.tenants[0] ?? {};
  return [
    { title: "VMs", part: used?.vms, whole: quotas?.vms },
    { title: "Memory", part: used?.memory_mib, whole: quotas?.memory_mib, format: mib },
    readCpu(vms.value?.vms),
    { title: "Stored", part: used?.stored_mib, whole: quotas?.stored_mib, format: mib },
    {
      title: "CPU this month",
      part: used?.cpu_budget_s,
      whole: quotas?.cpu_budget_s,
      format: (seconds) => duration(1000 * seconds),
    },
  ];
}

function addGauge() {
  const [heading, value, limit, bar] = [make("h2"), make("b"), make("span"), meter()];
  find("gauges").append(
    make("div", { class: "gauge" }, heading, make("p", {}, value, limit), bar.element),
  );

  /** @param {Reading} reading */
  return ({ title, part, whole, format = number, tone }) => {
    setText(heading, title);
    setText(value, part === undefined ? NONE : format(part));
    setText(limit, whole ? `of ${format(whole)}` : "");
    bar.set(whole ? (part ?? 0) : 0, whole || 1, tone);
  };
}

/** @param {import("./model.js").Model} model */
export function startGauges(model) {
  const gauges = Array.from({ length: GAUGE_COUNT }, addGauge);
  model.onChange(() =>
    (model.isScoped ? readQuotas : readHost)(model).forEach((reading, i) => gauges[i](reading)),
  );
}
