// Keeps the page up to date: asks for it again, and patches in what differs, so that focus,
// scrolling and half-typed text stay as they are.

const INTERVAL_MS = 5000;
const TIMEOUT_MS = 20000;
/** A page that is slow to make is asked for less often, so that it takes this share of the time. */
const DUTY = 0.1;
const LIVE_PARTS = ["#main", "#sections", "#made-at"];

const button = document.getElementById("live");
const warning = document.getElementById("lost-touch");
let updatedAt = new Date();
let timer = 0;
let isAsking = false;

const isLive = () => button?.getAttribute("aria-pressed") === "true";

/**
 * Makes `old` look like `fresh`, keeping every node that can be kept.
 * @param {Element} old
 * @param {Element} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || (old.matches("form") && old.contains(document.activeElement))) return;
  const isTheReaders = (/** @type {string} */ name) => name === "open" && old.matches("details");
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheReaders(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const children = [...fresh.childNodes];
  const ids = new Set(children.map(idOf));
  for (const child of [...old.children]) {
    if (child.id && !ids.has(child.id)) child.remove();
  }
  children.forEach((child, place) => {
    const present = old.childNodes.item(place);
    if (present?.nodeName !== child.nodeName || idOf(present) !== idOf(child)) {
      old.insertBefore(child, present);
      if (present && !idOf(present) && !idOf(child)) present.remove();
    } else if (present instanceof Element && child instanceof Element) {
      patch(present, child);
    } else if (present.nodeValue !== child.nodeValue) {
      present.nodeValue = child.nodeValue;
    }
  });
  while (old.childNodes.length > children.length) old.lastChild?.remove();
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  // The session has ended, or what the page was about has another now.
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 429 || !page.querySelector("#main")) throw new Error(`status ${response.status}`);
  if (!isLive()) return;
  const focused = document.activeElement?.closest("#main a");
  const href = focused?.getAttribute("href");
  for (const selector of LIVE_PARTS) {
    const [old, fresh] = [document, page].map((it) => it.querySelector(selector));
    if (old && fresh) patch(old, fresh);
  }
  // Rows change places. The focus must stay with where its link led, or Enter would open another.
  if (href && (!focused?.isConnected || focused.getAttribute("href") !== href)) {
    const moved = document.querySelector(`#main a[href="${CSS.escape(href)}"]`) ?? document.getElementById("main");
    if (moved instanceof HTMLElement || moved instanceof SVGElement) moved.focus({ preventScroll: true });
  }
  document.title = page.title;
  updatedAt = new Date();
}

async function tick() {
  clearTimeout(timer);
  if (!warning || isAsking) return;
  const began = performance.now();
  if (isLive() && !document.hidden) {
    isAsking = true;
    try {
      await update();
      warning.hidden = true;
    } catch {
      const time = updatedAt.toISOString().slice(11, 19);
      warning.textContent = `The server does not answer. This page is from ${time} UTC, and may be out of date.`;
      warning.hidden = false;
    }
    isAsking = false;
  }
  const pause = warning.hidden ? (performance.now() - began) / DUTY : 0;
  timer = window.setTimeout(tick, Math.min(Math.max(INTERVAL_MS, pause), TIMEOUT_MS));
}

button?.addEventListener("click", () => {
  button.setAttribute("aria-pressed", String(!isLive()));
  button.textContent = isLive() ? "Live" : "Paused";
  void tick();
});
document.addEventListener("visibilitychange", tick);
timer = window.setTimeout(tick, INTERVAL_MS);
