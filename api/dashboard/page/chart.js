/** One chart over time, drawn by uPlot. Its legend has the values under the pointer, or the latest. */
import { make, say, setText, swatch } from "./dom.js";
import { NONE, timeOfDay } from "./format.js";
import { onThemeChange } from "./theme.js";
import uPlot from "./uplot.js";

/**
 * @typedef {object} ChartPlan
 * @property {string} title
 * @property {string} unit
 * @property {(value: number) => string} format
 * @property {string} [ifNone] what to say if no sample has a value
 * @property {{title: string, tone: Tone, read: (sample: Sample, perMinute: number) => number | undefined}[]} series
 */

const SPAN_MIN_S = 120;
const TIME_STEPS_S = [60, 120, 300, 600, 900, 1800];
const VALUE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
);
const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;

/** A canvas knows no variables of CSS, so it borrows an element's colour. @param {Element} element */
const colourOf = (element) => getComputedStyle(element).color;

/**
 * @param {uPlot} plot
 * @param {string} colour as rgb()
 */
function fadeOf(plot, colour) {
  const fade = plot.ctx.createLinearGradient(0, 0, 0, plot.ctx.canvas.height);
  fade.addColorStop(0, colour.replace(")", ", 0.28)"));
  fade.addColorStop(0.85, colour.replace(")", ", 0.02)"));
  return fade;
}

/**
 * A value between two gaps has no line, and would not be seen without a dot.
 * @param {uPlot} plot
 * @param {number} series
 */
function loneValues(plot, series) {
  const values = [...plot.data[series]];
  return [...values.keys()].filter((i) => (values[i - 1] ?? values[i + 1] ?? null) === null);
}

export class Chart {
  #plan;
  #plot;
  #legend;
  #unit = make("span", { class: "quiet" });
  #note = make("p");
  #area = make("div", { class: "plot" }, this.#note);
  /** @type {Samples | undefined} */
  #history;

  /**
   * @param {HTMLElement} parent
   * @param {ChartPlan} plan
   */
  constructor(parent, plan) {
    this.#plan = plan;
    this.#legend = plan.series.map(({ title, tone }) => {
      const [mark, value] = [swatch(tone), make("b")];
      return { mark, value, element: make("span", {}, mark, title, value) };
    });
    parent.append(
      make(
        "figure",
        { class: "card chart" },
        make("header", {}, make("h2", {}, plan.title), this.#unit),
        make("div", { class: "legend" }, ...this.#legend.map(({ element }) => element)),
        this.#area,
      ),
    );

    this.#plot = new uPlot(this.#options(), [[], ...plan.series.map(() => [])], this.#area);
    new ResizeObserver(() => this.#plot.setSize(this.#size())).observe(this.#area);
    onThemeChange(() => this.#plot.redraw());
  }

  /** @param {import("./feed.js").Feed<Samples>} feed */
  show({ value, problem }) {
    if (!value) return say(this.#note, problem ? "Cannot load the history" : "Loading…");
    if (value === this.#history) return;

    const { samples, interval_s } = (this.#history = value);
    const lines = this.#plan.series.map(({ read }) =>
      samples.map((sample) => read(sample, 60 / interval_s) ?? null),
    );
    const hasValues = lines.map((line) => line.some((point) => point !== null));

    this.#plot.setData([samples.map((sample) => Date.parse(sample.at) / 1000), ...lines]);
    this.#legend.forEach(({ element }, i) => {
      element.hidden = hasValues[0] && !hasValues[i];
      // A line that is always zero would only cover the first.
      this.#plot.setSeries(i + 1, { show: i === 0 || lines[i].some(Boolean) });
    });
    if (samples.length === 0) say(this.#note, `The first sample takes ${interval_s} seconds`);
    else say(this.#note, hasValues[0] ? "" : this.#plan.ifNone);
  }

  #size() {
    return { width: this.#area.clientWidth, height: this.#area.clientHeight };
  }

  /** @param {uPlot} plot */
  #drawLegend({ cursor: { idx }, data: [times, ...lines] }) {
    const pointed = times[idx ?? -1];
    setText(this.#unit, pointed ? `at ${timeOfDay(1000 * pointed)}` : this.#plan.unit);
    lines.forEach((line, i) => {
      const value = line[idx ?? line.length - 1];
      setText(this.#legend[i].value, typeof value === "number" ? this.#plan.format(value) : NONE);
    });
  }

  /** @returns {uPlot.Options} */
  #options() {
    const axis = { font: FONT, stroke: () => colourOf(this.#area), ticks: { show: false } };
    const grid = { width: 1, stroke: () => getComputedStyle(this.#area).outlineColor };
    /** @param {uPlot} plot */
    const drawLegend = (plot) => this.#drawLegend(plot);

    return {
      ...this.#size(),
      padding: [10, 4, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "charts" }, points: { size: 6 } },
      hooks: { setCursor: [drawLegend], setData: [drawLegend] },
      scales: {
        x: {
          range: ({ data: [times] }) =>
            times.length
              ? [Math.min(times[0], times[times.length - 1] - SPAN_MIN_S), times[times.length - 1]]
              : [null, null],
        },
        y: {
          range: (_plot, _min, max) => (max === null ? [null, null] : [0, Math.max(1.15 * max, 2)]),
        },
      },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 24,
          gap: 6,
          space: 56,
          incrs: TIME_STEPS_S,
          values: "{HH}:{mm}",
        },
        {
          ...axis,
          grid,
          space: 24,
          incrs: VALUE_STEPS,
          size: (_plot, labels) =>
            8 + 7 * Math.max(0, ...(labels ?? []).map((label) => label.length)),
          values: (_plot, steps) => steps.map((step) => (step ? this.#plan.format(step) : "0")),
        },
      ],
      series: [
        {},
        ...this.#legend.map(({ mark }, i) => ({
          width: 1.5,
          stroke: () => colourOf(mark),
          fill: i === 0 ? (/** @type {uPlot} */ plot) => fadeOf(plot, colourOf(mark)) : undefined,
          points: { show: false, filter: loneValues, size: 4, fill: () => colourOf(mark) },
        })),
      ],
    };
  }
}
