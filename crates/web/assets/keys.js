// The keyboard. `?` lists the keys.

/** @type {Record<string, string | undefined>} */
const BUTTONS = { p: "#live", d: "#theme", "?": "#help-button" };
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

let previous = "";

/** @param {string} selector */
function find(selector) {
  const element = document.querySelector(selector);
  return element instanceof HTMLElement ? element : undefined;
}

/**
 * Moves the focus to the first link of the next or the previous row of the page's tables.
 * @param {number} step
 */
function moveByRow(step) {
  const rows = [...document.querySelectorAll("table:not(.heat) tbody tr:has(a)")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(at + step, 0)]?.querySelector("a")?.focus();
}

/**
 * Moves the focus to the next cell in that direction that has a figure.
 * @param {HTMLTableCellElement} from
 * @param {[number, number]} direction
 */
function moveInHeatmap(from, [down, right]) {
  const rows = from.closest("table")?.rows;
  let [y, x] = [from.closest("tr")?.rowIndex ?? 0, from.cellIndex];
  for (;;) {
    [y, x] = [y + down, x + right];
    const cell = rows?.item(y)?.cells.item(x);
    if (!cell || x < 1 || y < 1) return;
    const link = cell.querySelector("a");
    if (link) return link.focus();
  }
}

/**
 * @param {string} key
 * @param {Element} target
 * @returns {boolean} whether the key was one of ours
 */
function obey(key, target) {
  const [cell, arrow, button] = [target.closest(".heat td"), ARROWS[key], BUTTONS[key]];
  if (previous === "g") find(`#sections a[data-key="${CSS.escape(key)}"]`)?.click();
  else if (key === "/") find("#search")?.focus();
  else if (key === "j" || key === "k") moveByRow(key === "j" ? 1 : -1);
  else if (arrow && cell instanceof HTMLTableCellElement) moveInHeatmap(cell, arrow);
  else if (button) find(button)?.click();
  else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!(target instanceof HTMLElement || target instanceof SVGElement)) return;
  if (event.ctrlKey || event.metaKey || event.altKey || key === "Shift" || key === "Tab") return;
  if (target.matches("input, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (obey(key, target)) event.preventDefault();
  previous = previous === "g" ? "" : key;
});
