// The buttons of the frame, and menus that apply at once.

const YEAR_S = 365 * 86400;
const root = document.documentElement;

document.getElementById("theme")?.addEventListener("click", () => {
  const browsers = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme ?? browsers) === "dark" ? "light" : "dark";
  root.dataset.theme = theme;
  // The server reads it, so that no page shows in the other theme first. Choosing the browser's own
  // theme goes back to following it.
  document.cookie = `railsight-theme=${theme}; Max-Age=${theme === browsers ? 0 : YEAR_S}; Path=/; SameSite=Lax`;
});

document.getElementById("help-button")?.addEventListener("click", () => {
  document.querySelector("dialog")?.showModal();
});

// Keys step through a menu's choices, so with them a choice is final only at Enter.
let isByKey = false;
document.addEventListener("pointerdown", () => (isByKey = false));
document.addEventListener("keydown", ({ key, target }) => {
  isByKey = key !== "Enter";
  if (!isByKey) apply(target);
});
document.addEventListener("change", ({ target }) => {
  if (!isByKey) apply(target);
});

/** @param {EventTarget | null} menu */
function apply(menu) {
  if (!(menu instanceof HTMLSelectElement) || !menu.form?.matches(".filter")) return;
  if (!menu.selectedOptions.item(0)?.defaultSelected) menu.form.requestSubmit();
}

// On a narrow screen the map scrolls sideways.
const lit = document.querySelector(".map .lit");
const map = lit?.closest(".map");
if (lit && map) map.scrollLeft += lit.getBoundingClientRect().left - map.clientWidth / 2;

// Fields that were left blank stay out of the URL.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
});
