/** The panel for one id: a VM while it lives, and then how its run ended. */
import { Actions } from "./actions.js";
import { find, make, say, setText, swatch, visible } from "./dom.js";
import { factsOfRun, factsOfVm, showFacts } from "./facts.js";
import { duration } from "./format.js";
import { PHASES, addPhaseBar, outcomeOf } from "./runs.js";
import { Screen } from "./screen.js";
import { labelsOf, stateOf } from "./vms.js";

const CONSOLE_PERIOD_MS = 2000;

/** Returns what fills it in. */
function addTimeline() {
  const fillBar = addPhaseBar(find("details-time"));
  const list = find("details-time").appendChild(make("dl"));
  const values = PHASES.map(({ title, tone }) => {
    const value = make("dd");
    list.append(make("div", {}, make("dt", {}, swatch(tone), title), value));
    return value;
  });

  /** @param {Run} run */
  return (run) => {
    fillBar(run);
    PHASES.forEach(({ key }, i) => setText(values[i], duration(run.phases_ms[key])));
  };
}

/** @param {string[]} labels */
function showLabels(labels) {
  const list = find("labels");
  const texts = labels.map(visible);

  find("details-labels").hidden = texts.length === 0;
  if (texts.join("") !== list.textContent)
    list.replaceChildren(...texts.map((text) => make("li", { class: "mono" }, text)));
}

export class Details {
  #model;
  #panels;
  #actions;
  #id = "";
  /** Each as it was last seen, since the lists move on. @type {{vm?: Vm, run?: Run, whole?: Vm}} */
  #known = {};
  /** @type {import("./feed.js").Feed<{console: string}> | undefined} */
  #console;
  #screen = new Screen(find("console"));
  #fillTimeline = addTimeline();

  /**
   * @param {import("./model.js").Model} model
   * @param {import("./panels.js").Panels} panels
   */
  constructor(model, panels) {
    this.#model = model;
    this.#panels = panels;
    this.#actions = new Actions(model);
    model.onChange(() => this.id && this.#draw());
  }

  /** Empty while the panel is closed. */
  get id() {
    return this.#panels.current === find("details") ? this.#id : "";
  }

  /** @param {Vm | Run} item */
  open(item) {
    this.#id = item.id;
    this.#known = "state" in item ? { vm: item } : { run: item };
    this.#model.unfollow(this.#console);
    this.#console = this.#model.follow(`vms/${item.id}/console`, CONSOLE_PERIOD_MS);
    this.#console.isWanted = () => this.#model.mayAct && this.id !== "" && Boolean(this.#live());
    this.#draw();
    this.#panels.open(find("details"));
    if (this.#known.vm?.kind === "sandbox" && !this.#known.vm.labels) this.#fetchWhole();
  }

  /** The list leaves long labels out. A failure shows by other means: it has ended, or we are cut off. */
  async #fetchWhole() {
    const known = this.#known;
    known.whole = await this.#model.api.call("GET", `sandboxes/${this.#id}`).catch(() => undefined);
    this.#model.redraw();
  }

  #live() {
    return this.#known.run
      ? undefined
      : this.#model.vms.value?.vms.find(({ id }) => id === this.#id);
  }

  #draw() {
    this.#known.run ??= this.#model.runs.value?.runs.find(({ id }) => id === this.#id);

    const live = this.#live();
    const vm = (this.#known.vm = live ?? this.#known.vm);
    const { run } = this.#known;
    const { failure } = this.#actions;

    setText(find("details-id"), this.#id);
    say(find("details-problem"), (failure.id === this.#id && failure.message) || live?.message);
    this.#actions.show(live);
    find("details-time").hidden = !run;
    if (run) this.#drawRun(run);
    else if (vm) this.#drawVm(vm, Boolean(live));
    showLabels(vm ? labelsOf(vm.labels ? vm : (this.#known.whole ?? vm)) : []);
    this.#drawConsole(live);
  }

  /** @param {Run} run */
  #drawRun(run) {
    say(find("details-state"), ...outcomeOf(run));
    showFacts(find("facts"), factsOfRun(run));
    this.#fillTimeline(run);
  }

  /**
   * @param {Vm} vm
   * @param {boolean} isLive
   */
  #drawVm(vm, isLive) {
    if (isLive) say(find("details-state"), ...stateOf(vm));
    else say(find("details-state"), "Ended", "quiet");
    showFacts(
      find("facts"),
      factsOfVm(
        isLive ? vm : { ...vm, use: undefined, expires_at: undefined },
        this.#model.api.now(),
      ),
    );
  }

  /** The last words of a VM that has ended stay. @param {Vm | undefined} live */
  #drawConsole(live) {
    const { value, problem } = this.#console ?? {};
    const silence =
      live?.state === "paused"
        ? "A paused sandbox has no console."
        : "The guest's kernel has said nothing.";

    find("details-console").hidden = !this.#model.mayAct || !(live || value?.console);
    this.#screen.replace(value?.console ?? "", problem || (value ? silence : "Loading…"));
  }
}
