// An on-call engineer's way through the demo of 32 hosts. Arguments: its link, and its data folder.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browse } from "./chromium.js";

const [link, data] = process.argv.slice(2);
const token = (name) => readFileSync(`${data}/${name}`, "utf8").trim();

await browse(link, async (page, complaints) => {
  const text = (selector) => page.locator(selector).first().innerText();
  const click = (selector) => page.locator(selector).first().click();
  const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const api = (method, route, body) =>
    fetch(new URL(`/api/v1/${route}`, link), { method, body: JSON.stringify(body), headers: { authorization: `Bearer ${token("token")}` } });

  // From the printed link to the planted cable, in one click.
  await page.goto(link);
  assert.equal(new URL(page.url()).search, "");
  assert.equal(await text("h1"), "The fabric is not fit");
  assert.match(await text(".simulated"), /Simulated/);
  assert.match(await text("#findings tbody tr"), /critical/);
  await click("#findings tr:has-text('link lossy') a");
  const finding = page.url();
  const id = finding.split("/").pop();
  // Until its switches have reported, the cable is known by the addresses that traces have met.
  await shows("#where", "swp4");
  assert.match(await text("#where"), /leaf4-r2\s+port swp6\s+spine\s+spine2-r2\s+port swp4/);
  assert.match(await text("#when"), /UTC\s+Open for \d/);
  assert.match(await text("#what"), /reseat or replace/);
  assert.match(await page.locator(".trunk.lit title").textContent(), /^leaf4-r2 swp6 ↔ spine2-r2 swp4/);
  await click("#where a[href^='/link']");
  await shows("#findings", id);
  assert.match(await text("#ports"), /leaf4-r2\s+swp6[^]*spine2-r2\s+swp4/);

  // The page follows the server by itself, and leaves what is being typed alone.
  await page.goto(finding);
  await page.fill("#acknowledge input[name=note]", "<b>ticket 7");
  assert.equal((await api("PUT", `findings/${id}/silence`, { duration: "1h" })).status, 200);
  await shows("#unsilence", "End the silence");
  await page.keyboard.press("Enter");
  await shows("main", /acknowledged.*<b>ticket 7/);
  await click("#unsilence button");
  await click("#silence button");
  await shows("#unsilence", "End the silence");
  await click("#unsilence button");
  await click("#retest button");
  await shows("main", /retest: (running|faulty)/);
  const stored = (await (await api("GET", "findings")).json()).findings.find((it) => it.id === id);
  assert.deepEqual([stored.state, stored.acknowledged.note], ["open", "<b>ticket 7"]);

  // By the keyboard alone, from the groups' heatmap to one slow path.
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.waitForLoadState();
  await press("g", "l");
  await page.waitForURL("**/latency");
  await page.locator(".heat td a[tabindex='0']").focus();
  await press("ArrowDown", "ArrowRight", "Enter");
  await page.waitForURL(/from=gpu005.*gpu008&to=gpu005/);
  await page.locator(".heat td a.t4").first().press("Enter");
  await page.waitForURL("**/paths/*");
  assert.match(await text("h1"), /gpu007 eth5/);
  assert.equal(await text(".heading .badge"), "slow");
  assert.ok(await page.locator(".chart path.line0").count());
  await press("/", ..."GPU022", "Enter");
  await page.waitForURL("**/hosts/gpu022");
  const [address, guid] = [/[\d.]+(?=\/\d)/, /0x\w{16}/].map(async (it) => (await text("#nics")).match(it)[0]);
  for (const [typed, port] of [[await address, "eth0"], [await guid, "mlx5_8"], ["gpu022 eth3", "eth3"]]) {
    await page.goto(`/search?q=${typed}`);
    assert.match(await text("h1"), new RegExp(`^gpu022 ${port} ↔`));
  }

  // The theme outlasts the page.
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("d");
  await page.goto("/congestion");
  assert.notEqual(await background(), light);

  await shows(".root .tree .tree", "stops");
  await click(".root a[href^='/topology']");
  await shows(".focus", "gpu022 eth1");
  assert.ok((await page.locator(".trunk.lit").count()) > 1);
  await page.goto("/traffic");
  await click("#conversations tbody a");
  await shows("#hops", "leaf");
  await page.goto("/topology/subnets");
  assert.match(await text("main"), /master and standby[^]*0x7fff \(default\)/);

  await page.goto("/bandwidth");
  assert.match(await page.locator(".heat td a.t4").first().getAttribute("title"), /gpu028/);
  await shows("#relays tbody", "direct");
  await click("text=Gate and placement");
  for (const [nodes, verdict] of [["gpu[001-004]", "Pass"], ["gpu027 gpu028", "Refused"]]) {
    await page.fill("[name=nodes]", nodes);
    await page.press("[name=nodes]", "Enter");
    await shows("#answer", verdict);
  }
  await page.fill("[name=nodes]", "gpu[026-029]");
  await page.fill("[name=count]", "3");
  await click("#ask button");
  await shows("#answer", "gpu[026-027,029]");

  await page.goto("/timeline");
  await page.selectOption("[name=about]", "operators");
  await page.waitForURL(/about=operators/);
  assert.doesNotMatch(await text("#events"), /finding opened/);
  await shows("#events", `${id} is acknowledged`);

  // The export has the rows that the page leaves out, in the page's order.
  await page.goto("/topology");
  await click("#hosts th a:text-is('p99')");
  await page.waitForURL(/sort=/);
  const [download] = await Promise.all([page.waitForEvent("download"), click("#hosts a.export")]);
  const [head, ...rows] = readFileSync(await download.path(), "utf8").trim().split("\r\n");
  assert.match(download.suggestedFilename(), /^railsight-simulated-hosts-/);
  assert.match(head, /p99 \(us\),Loss \(ratio\),Heard,Simulated$/);
  const p99 = rows.map((row) => Number(row.split(",").at(-4)));
  assert.deepEqual([rows.length, p99], [32, p99.toSorted((a, b) => b - a)]);
  assert.deepEqual(complaints, []);

  // A page that has lost its server says so, and recovers.
  await page.context().setOffline(true);
  await shows("#lost-touch", "may be out of date");
  await page.context().setOffline(false);
  await page.locator("#lost-touch").waitFor({ state: "hidden" });
  assert.ok(complaints.splice(0).every((it) => it.includes("ERR_INTERNET_DISCONNECTED")));

  // A link from an alert survives signing in. The read-only token gets no forms.
  await click("text=Sign out");
  await page.waitForURL("**/sign-in");
  await page.goto(finding);
  await page.fill("[name=token]", ` ${token("read-token")} `);
  await page.press("[name=token]", "Enter");
  await page.waitForURL(finding);
  assert.equal(await page.locator("form.action").count(), 0);
});
