/** Light or dark: as the system is, unless the user has switched to the other. */

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  const other = systemIsDark.matches ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme === other ? "" : other);
  restoreTheme();
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  systemIsDark.addEventListener("change", listener);
  new MutationObserver(listener).observe(root, { attributeFilter: ["data-theme"] });
}
