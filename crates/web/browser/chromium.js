// Headless Chromium, with a record of everything that a sound page never does.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

function executable() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = process.env.CHROMIUM ?? folders.map((it) => join(it, "chromium")).find(existsSync);
  if (!found) throw new Error("no chromium on PATH. Install it, or name it in CHROMIUM");
  return found;
}

/**
 * Runs `use` in a new browser. It fails if the browser has logged an error, shown a dialog, or asked
 * any other server than that of `url`, unless `use` has taken that out of `complaints`.
 * @param {string} url
 * @param {(page: Page, complaints: string[]) => Promise<void>} use
 */
export async function browse(url, use) {
  const browser = await chromium.launch({ executablePath: executable(), args: ["--disable-gpu", "--disable-quic"] });
  const baseURL = new URL(url).origin;
  /** @type {string[]} */
  const complaints = [];
  try {
    const page = await browser.newPage({ baseURL, viewport: { width: 1360, height: 900 } });
    page.setDefaultTimeout(90000);
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) complaints.push(`${page.url()}: ${message.text()}`);
    });
    page.on("pageerror", (error) => complaints.push(`${page.url()}: ${error}`));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== baseURL) complaints.push(`fetched ${request.url()}`);
    });
    page.on("dialog", (dialog) => {
      complaints.push(`dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
    await use(page, complaints);
  } finally {
    await browser.close();
  }
  if (complaints.length > 0) throw new Error(complaints.join("\n"));
}
