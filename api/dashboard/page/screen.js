/** A box of a guest's text. It keeps only the end, and follows that unless the user has scrolled up. */
import { make, visible } from "./dom.js";

const CHARS_MAX = 100_000;
const PIECE_CHARS = 4096;
const PIECES_MAX = 1000;
const NEAR_END_PX = 24;

// eslint-disable-next-line no-control-regex
const COLOURS = /\x1b\[[\d;]*[mK]/g;

/** @param {string} text */
const plain = (text) =>
  visible(
    text
      .replace(COLOURS, "")
      .replace(/\r(?=[\r\n]|$)/g, "")
      .replaceAll("\r", "\n"),
  );

export class Screen {
  /** Whether the beginning has been dropped. */
  isCut = false;

  #element;
  /** Oldest first. One gets its element when it is drawn. @type {{kind: string, text: string, element?: HTMLElement}[]} */
  #pieces = [];
  #chars = 0;
  #isDrawDue = false;
  #whole = "";

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  /** @param {string} ifEmpty */
  clear(ifEmpty) {
    this.#element.replaceChildren();
    this.#element.dataset.empty = ifEmpty;
    this.#pieces = [];
    this.#chars = 0;
    this.isCut = false;
  }

  /**
   * @param {string} text
   * @param {string} ifEmpty
   */
  replace(text, ifEmpty) {
    this.#element.dataset.empty = ifEmpty;
    if (text === this.#whole) return;
    if (!text.startsWith(this.#whole)) this.clear(ifEmpty);
    this.add("stdout", this.#pieces.length > 0 ? text.slice(this.#whole.length) : text);
    this.#whole = text;
  }

  /**
   * Costs no layout, and bounded memory even in a hidden tab, which draws no frames.
   * @param {string} kind
   * @param {string} text
   */
  add(kind, text) {
    if (!text) return;

    const piece = { kind, text: text.slice(-CHARS_MAX) };
    const last = this.#pieces.at(-1);

    this.isCut ||= text.length > CHARS_MAX;
    if (last?.kind === kind && !last.element && last.text.length < PIECE_CHARS)
      last.text += piece.text;
    else this.#pieces.push(piece);
    this.#chars += piece.text.length;
    this.#trim();
    if (!this.#isDrawDue) requestAnimationFrame(() => this.#draw());
    this.#isDrawDue = true;
  }

  #trim() {
    while (
      this.#pieces.length > PIECES_MAX ||
      this.#chars - this.#pieces[0].text.length >= CHARS_MAX
    ) {
      const [oldest] = this.#pieces.splice(0, 1);
      oldest.element?.remove();
      this.#chars -= oldest.text.length;
      this.isCut = true;
    }
  }

  #draw() {
    const { scrollTop, clientHeight, scrollHeight } = this.#element;

    this.#isDrawDue = false;
    for (const piece of this.#pieces)
      piece.element ??= this.#element.appendChild(
        make("span", { class: piece.kind }, plain(piece.text)),
      );
    if (scrollTop + clientHeight >= scrollHeight - NEAR_END_PX)
      this.#element.scrollTop = this.#element.scrollHeight;
  }
}
