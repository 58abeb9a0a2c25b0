// Times every page of a demo's console, and takes pictures of them:
//
//     node browser/tour.js LINK [--rounds 5] [--pictures DIR] [--dark]
//
// LINK is the one that `railsight demo` prints. A page's time runs from the request until it is
// loaded, its scripts have run, and it has been painted.

import { parseArgs } from "node:util";
import { browse } from "./chromium.js";

/**
 * Each page's name and URL, or the name of an earlier page and a link on that.
 * @type {[name: string, from: string, link?: string][]}
 */
const PAGES = [
  ["overview", "/"],
  ["findings", "/findings"],
  ["finding-link", "overview", "#findings tr:has-text('link lossy') a[href^='/findings']"],
  ["finding-nic", "overview", "#findings tr:has-text('nic slow') a[href^='/findings']"],
  ["finding-pauses", "overview", "#findings tr:has-text('slow receiver') a[href^='/findings']"],
  ["finding-bandwidth", "overview", "#findings tr:has-text('slow node') a[href^='/findings']"],
  ["finding-infiniband", "overview", "#findings tr:has-text('symbol errors') a[href^='/findings']"],
  ["topology", "/topology"],
  ["topology-load", "/topology?colour=load"],
  ["topology-congestion", "/topology?colour=congestion"],
  ["topology-group", "topology", ".map a[href*='group=']"],
  ["topology-finding", "finding-link", "#place header a"],
  ["subnets", "/topology/subnets"],
  ["host", "finding-nic", ".cable a[href^='/hosts']"],
  ["leaf", "finding-link", ".cable div:first-child a"],
  ["spine", "finding-link", ".cable div:last-child a"],
  ["link", "finding-link", "#where a[href^='/link']"],
  ["link-infiniband", "finding-infiniband", "#where a[href^='/link']"],
  ["latency", "/latency"],
  ["latency-loss", "/latency?show=loss"],
  ["latency-opened", "latency", ".heat td a:not(.t0)"],
  ["path", "latency", "#paths tbody a"],
  ["bandwidth", "/bandwidth"],
  ["bandwidth-sizes", "/bandwidth/sizes"],
  ["bandwidth-pair", "bandwidth", "#relays tbody a"],
  ["placement", "/bandwidth/gate?count=16"],
  ["congestion", "/congestion"],
  ["congestion-devices", "/congestion?by=device"],
  ["congestion-classes", "/congestion?by=class"],
  ["congestion-class", "congestion-classes", "#ports tbody a"],
  ["topology-pauses", "congestion", ".root a[href^='/topology']"],
  ["traffic", "/traffic"],
  ["traffic-places", "/traffic?by=place"],
  ["conversation", "traffic", "#conversations tbody a"],
  ["timeline", "/timeline"],
  ["search", "/search?q=01"],
];

const { values: options, positionals: [link, ...only] } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "5" }, pictures: { type: "string" }, dark: { type: "boolean" } },
});
if (!link) throw new Error("give the link that `railsight demo` prints");

/**
 * @param {import("./chromium.js").Page} page
 * @param {string} url
 * @returns {Promise<{painted: number, answered: number, bytes: number}>} with times in milliseconds
 */
async function visit(page, url) {
  const response = await page.goto(url);
  if (!response?.ok()) throw new Error(`${url}: status ${response?.status()}`);
  return page.evaluate(async () => {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const timing = /** @type {PerformanceNavigationTiming} */ (performance.getEntriesByType("navigation")[0]);
    return { painted: performance.now(), answered: timing.responseStart, bytes: timing.decodedBodySize };
  });
}

await browse(link, async (page) => {
  await page.emulateMedia({ colorScheme: options.dark ? "dark" : "light" });
  await page.goto(link);
  /** @type {Map<string, string>} */
  const urls = new Map();
  /** @type {(name: string) => Promise<string>} */
  const urlOf = async (name) => {
    const [, from = "", selector] = PAGES.find(([known]) => known === name) ?? [];
    if (selector && !urls.has(name)) {
      await page.goto(await urlOf(from));
      urls.set(name, (await page.locator(selector).first().getAttribute("href")) ?? "");
    }
    return urls.get(name) ?? from;
  };

  console.log("page                  median   worst  server      size");
  for (const [name] of PAGES.filter(([name]) => only.length === 0 || only.includes(name))) {
    const url = await urlOf(name);
    const visits = [];
    for (let round = 0; round < Number(options.rounds); round++) visits.push(await visit(page, url));
    visits.sort((a, b) => a.painted - b.painted);
    const [median, worst] = [visits[visits.length >> 1], visits.at(-1)];
    const times = [median?.painted, worst?.painted, median?.answered].map((ms = 0) => `${ms.toFixed(0)} ms`.padStart(8));
    console.log(name.padEnd(20) + times.join("") + `${((median?.bytes ?? 0) / 1e3).toFixed(0)} kB`.padStart(10));
    if (options.pictures) await page.screenshot({ path: `${options.pictures}/${name}.png`, fullPage: true });
  }
});
