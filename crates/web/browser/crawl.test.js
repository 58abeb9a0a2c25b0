// Follows every kind of link that a console has, and prints the text of all pages and exports as JSON.
// Arguments: the server's URL, and a token.

import assert from "node:assert/strict";
import { browse } from "./chromium.js";

const [url, token] = process.argv.slice(2);
const EACH_KIND = 2;

/** URLs that differ only in the things that they name are of one kind. */
function kind(href) {
  const { pathname, searchParams } = new URL(href, url);
  const keys = [...searchParams.keys()].filter((key) => !["test", "since", "colour", "fabric", "worst"].includes(key));
  const table = searchParams.get("csv") ?? "";
  return [pathname.replace(/^\/(findings|hosts|paths)\/.*/, "/$1/*"), keys.at(-1), table].join(" ");
}

await browse(url, async (page) => {
  await page.goto("/");
  await page.fill("[name=token]", token);
  await page.press("[name=token]", "Enter");
  await page.waitForURL((now) => now.pathname === "/");

  const [queue, kinds, loaded] = [new Set(["/", "/search?q=1"]), new Map(), new Set()];
  const found = { pages: {}, exports: {} };
  const referrers = new Map();
  // Paths and their tables come and go while the plan settles. A link is broken only if it stays.
  const isWithdrawn = async (href) => {
    if (!referrers.has(href)) return false;
    const referrer = await (await page.request.get(referrers.get(href))).text();
    return !['"', "#"].some((end) => referrer.includes(`href="${href.replaceAll("&", "&amp;")}${end}`));
  };
  for (const href of queue) {
    const response = await page.request.get(href);
    const hasGone = async () => (await response.text()).includes("has left the plan") || isWithdrawn(href);
    if (response.status() === 404 && (await hasGone())) continue;
    assert.equal(response.status(), 200, href);
    if (new URL(href, url).searchParams.has("csv")) {
      found.exports[href] = await response.text();
      continue;
    }
    const seen = await page.evaluate((html) => {
      const parsed = new DOMParser().parseFromString(html, "text/html");
      const links = [...parsed.querySelectorAll("a[href^='/']")].map((it) => it.getAttribute("href").split("#")[0]);
      const planted = parsed.querySelector("marquee, [onerror], [onfocus], [style], script:not([src])")?.outerHTML;
      return { links, planted, text: parsed.querySelector("main").textContent };
    }, await response.text());
    assert.equal(seen.planted, undefined, href);
    assert.doesNotMatch(await response.text(), /\bNaN\b|"-?inf"/, href);
    found.pages[href] = seen.text;
    // The browser itself loads one page of each route, to see that none makes it complain.
    const [route] = kind(href).split(" ");
    if (!loaded.has(route)) await page.goto(href);
    loaded.add(route);
    for (const link of seen.links.filter((link) => !link.startsWith("/sign-in"))) {
      const count = kinds.get(kind(link)) ?? 0;
      if (queue.has(link) || count >= (/[?&](csv|sort|more)=/.test(link) ? 1 : EACH_KIND)) continue;
      kinds.set(kind(link), count + 1);
      queue.add(link);
      referrers.set(link, href);
    }
  }
  console.log(JSON.stringify(found));
});
