/** The list of VMs. */
import { badgeColumn, meterColumn, textColumn } from "./columns.js";
import { find, setText } from "./dom.js";
import { MIB, NONE, age, bytes, number, word } from "./format.js";

/** Any other state is on the way from one of these to another. @type {Record<string, Tone>} */
const SETTLED = { running: "good", paused: "calm", stopped: "bad" };

/**
 * @param {Vm} vm
 * @returns {[string, Tone]}
 */
export const stateOf = (vm) => [word(vm.state), SETTLED[vm.state] ?? "warn"];

/** @param {Vm} vm */
export const labelsOf = (vm) =>
  Object.entries(vm.labels ?? {}).map(([key, value]) => `${key}=${value}`);

/** @param {Vm} vm */
const diskBytes = ({ use }) => use?.disk_used_bytes ?? -1;

/** @param {Vm} vm */
const netBytes = ({ use, network }) =>
  use && network ? use.net_received_bytes + use.net_sent_bytes : -1;

/** @param {number} count */
const bytesIfAny = (count) => (count < 0 ? NONE : bytes(count));

/**
 * @param {import("./model.js").Model} model
 * @param {(vm: Vm) => void} onPick
 * @returns {import("./list.js").ListPlan<Vm>}
 */
export function vmList(model, onPick) {
  /** @param {Vm} vm */
  const ageOf = (vm) => model.api.now() - Date.parse(vm.created_at);

  return {
    id: "vms",
    noun: "VMs",
    ifNone: [
      "No VMs right now",
      "A run appears here while it lasts, and a sandbox until it is killed.",
    ],
    feeds: [model.vms],
    items: () => model.vms.value?.vms ?? [],
    columns: [
      textColumn("ID", "0 1 118px", "mono", (vm) => vm.id),
      badgeColumn("State", "0 0 88px", stateOf),
      textColumn("Kind", "0 0 56px", "widest quiet", (vm) => word(vm.kind)),
      textColumn("Tenant", "2 1 56px", "medium", (vm) => vm.tenant),
      textColumn("Template", "2 1 56px", "wide", (vm) => vm.template),
      textColumn("Labels", "5 1 60px", "wide quiet", (vm) => labelsOf(vm).join("  ")),
      meterColumn(
        "CPU",
        "0 1 90px",
        "cpu",
        ({ use, cpus }) => ({
          part: use?.cpu_percent ?? -1,
          whole: use && 100 * cpus,
          tone: "good",
        }),
        ({ use }) => (use ? `${use.cpu_percent}%` : NONE),
      ),
      meterColumn(
        "Memory",
        "0 0 112px",
        "medium",
        ({ use, memory_mib }) => ({
          part: use?.memory_bytes ?? -1,
          whole: use && memory_mib * MIB,
          tone: "calm",
        }),
        ({ use }) => bytesIfAny(use?.memory_bytes ?? -1),
      ),
      textColumn("Disk", "0 0 68px", "widest number", (vm) => bytesIfAny(diskBytes(vm)), diskBytes),
      textColumn(
        "Network",
        "0 0 68px",
        "widest number",
        (vm) => bytesIfAny(netBytes(vm)),
        netBytes,
      ),
      textColumn("Age", "0 0 58px", "number quiet", (vm) => age(ageOf(vm)), ageOf),
    ],
    matches: (vm, { state, kind, tenant, finds }) =>
      (!state || state === (vm.state in SETTLED ? vm.state : "changing")) &&
      (!kind || kind === vm.kind) &&
      (!tenant || tenant === vm.tenant) &&
      finds(() => [vm.id, vm.tenant, vm.template, ...labelsOf(vm)]),
    onPick,
    onCount(shown, all) {
      const total = all + (model.vms.value?.unlisted ?? 0);
      setText(
        find("vm-count"),
        shown === total ? number(all) : `${number(shown)} of ${number(total)}`,
      );
      find("vm-count").title =
        total > all ? "Not all paused ones are listed here; mayfly ps has them" : "";
    },
  };
}
