/** The panel that runs code. A run ends with its request, so Stop and closing the tab both end it. */
import { Refusal, explain } from "./api.js";
import { field, find, make, say, setText } from "./dom.js";
import { bytes, duration } from "./format.js";
import { outcomeOf } from "./runs.js";
import { Screen } from "./screen.js";

/** @type {Record<string, string>} */
const EXAMPLES = {
  python: `import os, time

print("Hello from Linux", os.uname().release)
for n in range(1, 6):
    print(n, "squared is", n * n, flush=True)
    time.sleep(0.3)
`,
  node: `console.log("Hello from Node.js", process.version);
`,
  bash: `uname -a
free -h
`,
};

/** @param {RunExit} exit */
function summaryOf({ message, usage }) {
  const used =
    usage &&
    `${duration(usage.wall_ms)} · ${duration(usage.cpu_ms)} of CPU · ${bytes(usage.peak_memory_bytes)} at most`;
  return [message, used].filter(Boolean).join(" · ");
}

export class Runner {
  #api;
  #panels;
  #screen = new Screen(find("output"));
  /** @type {AbortController | undefined} */
  #running;

  /**
   * @param {import("./api.js").Api} api
   * @param {import("./panels.js").Panels} panels
   */
  constructor(api, panels) {
    const [form, code, language] = [
      /** @type {HTMLFormElement} */ (find("run-form")),
      field("code"),
      field("language"),
    ];

    this.#api = api;
    this.#panels = panels;
    code.value = EXAMPLES[language.value];
    language.addEventListener("change", () => {
      if (["", ...Object.values(EXAMPLES)].includes(code.value))
        code.value = EXAMPLES[language.value];
    });
    form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !this.#running)
        form.requestSubmit();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#running) this.#running.abort();
      else if (code.value.trim())
        this.#run({
          language: language.value,
          code: code.value,
          template: field("template").value,
        });
    });
  }

  open() {
    this.#panels.open(find("runner"), find("code"));
    this.#offerTemplates();
  }

  /** Without the list there is still the usual one, and the page tells of an outage elsewhere. */
  async #offerTemplates() {
    /** @type {{templates: {name: string}[]} | undefined} */
    const reply = await this.#api.call("GET", "templates").catch(() => undefined);
    const select = field("template");
    const names = new Set([...select.children].map((option) => option.textContent));

    for (const { name } of reply?.templates ?? [])
      if (!names.has(name)) select.append(make("option", {}, name));
  }

  /** @param {object} request */
  async #run(request) {
    const { signal } = (this.#running = new AbortController());

    setText(find("run"), "Stop");
    find("run").classList.add("danger");
    this.#screen.clear("Waiting for a VM…");
    this.#report(["Starting", "warn"], "");
    try {
      const exit = await this.#follow(this.#api.run(request, signal));
      this.#report(outcomeOf(exit), summaryOf(exit));
    } catch (error) {
      if (signal.aborted) this.#report(["Stopped", "quiet"], "");
      else this.#report(["Failed", "bad"], explain(error));
    }
    this.#running = undefined;
    setText(find("run"), "Run");
    find("run").classList.remove("danger");
    find("output").dataset.empty = "It printed nothing.";
  }

  /** @param {AsyncGenerator<RunEvent>} events */
  async #follow(events) {
    for await (const event of events) {
      if (event.type === "exit") return event;
      if (event.type === "started") {
        this.#screen.clear("");
        this.#report(["Running", "good"], event.id);
      } else {
        this.#screen.add(event.type, event.data);
      }
    }
    throw new Refusal(0, "the connection ended before the run did");
  }

  /**
   * @param {[string, Tone]} state
   * @param {string} summary
   */
  #report(state, summary) {
    say(find("run-state"), ...state);
    setText(
      find("run-summary"),
      `${this.#screen.isCut ? "Only the end of the output is kept. " : ""}${summary}`,
    );
  }
}
