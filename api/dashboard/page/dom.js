/** Making and changing elements. A string only ever becomes text, never markup. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** An element of index.html. @param {string} id */
export const find = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** One that has a value. @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (find(id));

/** Controls, and the marks that would let a tenant's text reverse what stands around it. */
const UNSEEN = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
export const visible = (text) => text.replace(UNSEEN, "\ufffd");

/**
 * Leaves text that is the same alone, so that a selection in it survives a refresh.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  const shown = visible(text);
  if (element.textContent !== shown) element.textContent = shown;
}

/**
 * Hides the element if there is nothing to say.
 * @param {HTMLElement} element
 * @param {string} [text]
 * @param {Tone} [tone]
 */
export function say(element, text = "", tone) {
  setText(element, text);
  element.hidden = !text;
  if (tone) element.dataset.tone = tone;
}

/** @param {Tone} tone */
export const swatch = (tone) => make("i", { class: "swatch", "data-tone": tone });

/** A bar that shows a part of a whole. */
export function meter() {
  const fill = make("i");
  const element = make("span", { class: "meter" }, fill);
  return {
    element,
    /**
     * @param {number} part
     * @param {number | null | undefined} whole
     * @param {Tone} [tone] unless it is to warn as it fills up
     */
    set(part, whole, tone) {
      const share = whole ? Math.min(part / whole, 1) : 0;
      fill.style.width = `${100 * share}%`;
      element.style.visibility = whole ? "" : "hidden";
      element.dataset.tone = tone ?? (share >= 1 ? "bad" : share >= 0.85 ? "warn" : "good");
    },
  };
}
