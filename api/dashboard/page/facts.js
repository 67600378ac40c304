/** What the details say about a VM, and about a run that has ended. */
import { make, setText } from "./dom.js";
import { age, bytes, duration, mib, moment, word } from "./format.js";

/** One whose value is missing is not shown. @typedef {Record<string, string | undefined>} Facts */

/**
 * @param {Vm} vm
 * @param {number} now
 * @returns {Facts}
 */
export function factsOfVm(vm, now) {
  const { use } = vm;
  const traffic = use
    ? `${bytes(use.net_received_bytes)} in, ${bytes(use.net_sent_bytes)} out`
    : "On";
  return {
    Kind: word(vm.kind),
    Tenant: vm.tenant,
    Template: vm.template,
    Size: `${vm.cpus} vCPU, ${mib(vm.memory_mib)}, ${mib(vm.disk_mib)} disk`,
    Workspace: vm.workspace,
    Created: moment(vm.created_at),
    "Time left": vm.expires_at && age(Date.parse(vm.expires_at) - now),
    CPU: use && `${use.cpu_percent}% now, ${duration(use.cpu_ms)} in all`,
    Memory: use && `${bytes(use.memory_bytes)} of its own`,
    Disk: use && `${bytes(use.disk_used_bytes)} used`,
    "Disk I/O":
      use && `${bytes(use.disk_read_bytes)} read, ${bytes(use.disk_written_bytes)} written`,
    Network: vm.network ? traffic : "None",
  };
}

/**
 * @param {Run} run
 * @returns {Facts}
 */
export function factsOfRun(run) {
  return {
    Total: duration(run.total_ms),
    CPU: duration(run.cpu_ms),
    Tenant: run.tenant,
    Template: run.template,
    "Exit code": `${run.exit_code}`,
    Ended: moment(run.ended_at),
    Request: run.request_id,
  };
}

/**
 * Makes the rows anew only if their titles have changed.
 * @param {HTMLElement} list
 * @param {Facts} facts
 */
export function showFacts(list, facts) {
  const titles = Object.keys(facts);

  if (list.dataset.titles !== titles.join()) {
    list.dataset.titles = titles.join();
    list.replaceChildren(
      ...titles.map((title) => make("div", {}, make("dt", {}, title), make("dd"))),
    );
  }
  list.querySelectorAll("div").forEach((row, i) => {
    row.hidden = !facts[titles[i]];
    setText(row.children[1], facts[titles[i]] ?? "");
  });
}
