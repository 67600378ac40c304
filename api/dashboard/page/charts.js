/** What the three charts show. */
import { Chart } from "./chart.js";
import { find } from "./dom.js";
import { duration, number } from "./format.js";

/** @type {import("./chart.js").ChartPlan[]} */
const PLANS = [
  {
    title: "Throughput",
    unit: "runs a minute",
    format: number,
    series: [
      { title: "Ended", tone: "good", read: (sample, perMinute) => sample.runs * perMinute },
      {
        title: "Cut short",
        tone: "bad",
        read: (sample, perMinute) => sample.failed_runs * perMinute,
      },
    ],
  },
  {
    title: "Latency",
    unit: "until the task starts",
    format: duration,
    ifNone: "No runs in this time",
    series: [
      { title: "Median", tone: "sky", read: (sample) => sample.start_p50_ms },
      { title: "p95", tone: "warn", read: (sample) => sample.start_p95_ms },
    ],
  },
  {
    title: "Capacity",
    unit: "VMs at once",
    format: number,
    series: [
      { title: "Live", tone: "good", read: (sample) => sample.vms },
      { title: "Paused", tone: "calm", read: (sample) => sample.paused },
      { title: "Queued", tone: "warn", read: (sample) => sample.queued },
    ],
  },
];

/** @param {import("./model.js").Model} model */
export function startCharts(model) {
  const charts = PLANS.map((plan) => new Chart(find("charts"), plan));
  model.onChange(() => charts.forEach((chart) => chart.show(model.history)));
}
