/** The list of runs that have ended, and where each one's time went. */
import { badgeColumn, textColumn } from "./columns.js";
import { make, swatch } from "./dom.js";
import { age, duration, word } from "./format.js";

/** @type {{key: Phase, title: string, tone: Tone}[]} */
export const PHASES = [
  { key: "queue", title: "Queue", tone: "warn" },
  { key: "vm", title: "VM", tone: "calm" },
  { key: "setup", title: "Setup", tone: "sky" },
  { key: "task", title: "Task", tone: "good" },
  { key: "finish", title: "Finish", tone: "quiet" },
];

/** @type {Record<string, [string, Tone]>} */
const ENDINGS = {
  timeout: ["Timed out", "bad"],
  cancelled: ["Cancelled", "quiet"],
  vm_failed: ["VM failed", "bad"],
};

/** @param {Ending} run */
const hasSucceeded = (run) => run.reason === "exited" && run.exit_code === 0;

/**
 * @param {Ending} run
 * @returns {[string, Tone]}
 */
export function outcomeOf(run) {
  if (run.reason === "exited")
    return [`Exit ${run.exit_code}`, hasSucceeded(run) ? "good" : "warn"];
  return ENDINGS[run.reason] ?? [word(run.reason), "bad"];
}

/** Adds a bar of a run's phases, and returns what fills it in. @param {HTMLElement} parent */
export function addPhaseBar(parent) {
  const parts = PHASES.map(({ tone }) => make("i", { "data-tone": tone }));
  const bar = parent.appendChild(make("div", { class: "phases", role: "img" }, ...parts));

  /** @param {Run} run */
  return (run) => {
    bar.title = PHASES.map(({ key, title }) => `${title} ${duration(run.phases_ms[key])}`).join(
      ", ",
    );
    PHASES.forEach(({ key }, i) => {
      const share = run.phases_ms[key] / (run.total_ms || 1);
      parts[i].style.flexGrow = `${1000 * share}`;
      parts[i].hidden = share < 0.001;
    });
  };
}

/**
 * @param {import("./model.js").Model} model
 * @param {(run: Run) => void} onPick
 * @returns {import("./list.js").ListPlan<Run>}
 */
export function runList(model, onPick) {
  /** @param {Run} run */
  const ageOf = (run) => model.api.now() - Date.parse(run.ended_at);
  const legend = PHASES.map(({ title, tone }) => make("span", {}, swatch(tone), title));

  return {
    id: "runs",
    noun: "runs",
    ifNone: [
      "No runs yet",
      "The last 100 since the daemon started appear here, with where their time went.",
    ],
    feeds: [model.runs],
    items: () => model.runs.value?.runs ?? [],
    columns: [
      textColumn("ID", "0 1 118px", "mono", (run) => run.id),
      badgeColumn("Outcome", "0 0 120px", outcomeOf),
      textColumn("Tenant", "1 1 56px", "wide", (run) => run.tenant),
      textColumn("Template", "1 1 56px", "widest", (run) => run.template),
      {
        title: "Phases",
        flex: "4 1 290px",
        classes: "medium",
        heading: make("div", { class: "legend" }, ...legend),
        fill: addPhaseBar,
      },
      textColumn(
        "Total",
        "1 0 58px",
        "number",
        (run) => duration(run.total_ms),
        (run) => run.total_ms,
      ),
      textColumn(
        "CPU",
        "0 0 64px",
        "widest number",
        (run) => duration(run.cpu_ms),
        (run) => run.cpu_ms,
      ),
      textColumn(
        "Ended",
        "0 0 84px",
        "wide number quiet",
        (run) => `${age(ageOf(run))} ago`,
        ageOf,
      ),
    ],
    matches: (run, { outcome, tenant, finds }) =>
      (!outcome || hasSucceeded(run) === (outcome === "succeeded")) &&
      (!tenant || tenant === run.tenant) &&
      finds(() => [run.id, run.tenant, run.template, run.request_id ?? ""]),
    onPick,
  };
}
