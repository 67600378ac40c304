/** Signs in, and joins the parts of the page. */
import { Api, explain } from "./api.js";
import { startBar } from "./bar.js";
import { startCharts } from "./charts.js";
import { Details } from "./details.js";
import { find } from "./dom.js";
import { Filters } from "./filters.js";
import { startGauges } from "./gauges.js";
import { startList } from "./list.js";
import { Model } from "./model.js";
import { Panels } from "./panels.js";
import { Runner } from "./runner.js";
import { runList } from "./runs.js";
import { forget, signIn, signOut } from "./session.js";
import { Tabs } from "./tabs.js";
import { tenantList } from "./tenants.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { vmList } from "./vms.js";

/**
 * @param {Model} model
 * @param {Details} details
 */
function startLists(model, details) {
  const tabs = new Tabs(() => model.redraw());
  const filters = new Filters(model);
  const tables = [
    startList(
      model,
      filters,
      vmList(model, (vm) => details.open(vm)),
    ),
    startList(
      model,
      filters,
      runList(model, (run) => details.open(run)),
    ),
  ];

  startList(
    model,
    filters,
    tenantList(model, ({ id }) => {
      filters.only(id);
      tabs.show("vms");
      tables[0].element.focus();
    }),
  );
  model.onChange(() => tables.forEach((table) => table.select(details.id)));

  // There may be very many tenants, so they are fetched only while something shows them.
  model.usage.isWanted = () => tabs.current === "tenants";
  model.tenants.isWanted = () => tabs.current === "tenants" || model.isScoped;
}

/** @param {Record<string, () => void>} shortcuts by key */
function listenToKeys(shortcuts) {
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof Element && event.target.matches("input, textarea, select");
    const isChord = event.ctrlKey || event.metaKey || event.altKey;

    if (!(event.key in shortcuts) || isChord || find("confirm").hasAttribute("open")) return;
    if (event.key === "Escape") return shortcuts.Escape();
    if (isTyping) return;
    event.preventDefault();
    shortcuts[event.key]();
  });
}

/** @param {Session} session */
function start(session) {
  const api = new Api(session.secret, (refusal) => forget(explain(refusal)));
  const model = new Model(api, session);
  const panels = new Panels(() => model.redraw());
  const runner = new Runner(api, panels);

  find("app").hidden = false;
  startBar(model);
  startGauges(model);
  startCharts(model);
  startLists(model, new Details(model, panels));

  find("theme").addEventListener("click", switchTheme);
  find("sign-out").addEventListener("click", () => signOut(api));
  find("open-runner").addEventListener("click", () => runner.open());
  find("open-runner").hidden = !model.mayAct;
  listenToKeys({
    "/": () => find("filter-text").focus(),
    r: () => model.mayAct && runner.open(),
    Escape: () => panels.close(),
  });
  model.start();
}

restoreTheme();
start(await signIn());
