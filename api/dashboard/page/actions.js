/** The buttons that pause, resume and kill the VM whose details are open. */
import { explain } from "./api.js";
import { find, setText } from "./dom.js";

const LOSSES = {
  run: "The run is cancelled, and its caller is told so.",
  sandbox:
    "Its processes and files are lost for good. What it wrote to a workspace is committed first.",
};

/** @param {Vm} vm */
function confirmKill(vm) {
  const dialog = /** @type {HTMLDialogElement} */ (find("confirm"));

  setText(find("confirm-title"), `Kill ${vm.id}?`);
  setText(find("confirm-text"), `It belongs to ${vm.tenant}. ${LOSSES[vm.kind]}`);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}

export class Actions {
  /** Why the last one failed, and on which VM. */
  failure = { id: "", message: "" };

  #model;
  /** @type {Vm | undefined} */
  #vm;
  /** The ids of those for which a request is on its way. */
  #busy = new Set();

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.#model = model;
    this.#onPress("pause", (vm) =>
      this.#send(vm, "POST", vm.state === "paused" ? "/resume" : "/pause"),
    );
    this.#onPress("kill", async (vm) => (await confirmKill(vm)) && this.#send(vm, "DELETE", ""));
  }

  /** @param {Vm | undefined} vm */
  show(vm) {
    this.#vm = vm;
    find("actions").hidden = !vm || !this.#model.mayAct;
    if (!vm) return;

    const isPaused = vm.state === "paused";
    const isForeign = isPaused && vm.tenant !== this.#model.session.tenant;
    const isSettled = ["running", "paused", "stopped"].includes(vm.state);
    const [pause, isBusy] = [find("pause"), this.#busy.has(vm.id)];

    setText(pause, isPaused ? "Resume" : "Pause");
    pause.hidden = vm.kind === "run";
    pause.title = isForeign ? "Only its own tenant can resume it" : "";
    pause.setAttribute("aria-disabled", `${isBusy || isForeign || !isSettled}`);
    find("kill").setAttribute("aria-disabled", `${isBusy}`);
  }

  /**
   * @param {string} id
   * @param {(vm: Vm) => void} act
   */
  #onPress(id, act) {
    find(id).addEventListener("click", () => {
      if (this.#vm && find(id).getAttribute("aria-disabled") !== "true") act(this.#vm);
    });
  }

  /**
   * @param {Vm} vm
   * @param {string} method
   * @param {string} verb
   */
  async #send({ id }, method, verb) {
    this.#busy.add(id);
    this.failure = { id, message: "" };
    this.#model.redraw();
    await this.#model.api
      .call(method, `sandboxes/${id}${verb}`)
      .catch((error) => (this.failure = { id, message: explain(error) }));
    this.#busy.delete(id);
    this.#model.redraw();
  }
}
