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

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.matches(".filter")) target.form.requestSubmit();
});

// Fields that were left blank stay out of the URL.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
});
