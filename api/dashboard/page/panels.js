/** The panels at the side, of which one at a time is open. Closing it gives the focus back. */
import { find } from "./dom.js";

export class Panels {
  /** @type {HTMLElement | undefined} */
  current;

  /** @type {Element | null} */
  #opener = null;
  #coversPage = matchMedia("(width < 960px)");
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#coversPage.addEventListener("change", () => this.#show(this.current));
    for (const button of document.querySelectorAll(".panel .close"))
      button.addEventListener("click", () => this.close());
  }

  /**
   * @param {HTMLElement} panel
   * @param {HTMLElement} focus
   */
  open(panel, focus = panel) {
    if (!this.current?.contains(document.activeElement)) this.#opener = document.activeElement;
    this.#show(panel);
    focus.focus();
  }

  close() {
    if (!this.current) return;
    this.#show(undefined);
    if (this.#opener instanceof HTMLElement) this.#opener.focus();
  }

  /** @param {HTMLElement | undefined} panel */
  #show(panel) {
    if (this.current) this.current.hidden = true;
    if (panel) panel.hidden = false;
    this.current = panel;
    find("main").inert = Boolean(panel) && this.#coversPage.matches;
    this.#onChange();
  }
}
