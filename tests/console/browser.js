// Drives the support page in headless Chromium. Usage: node browser.js URL

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const url = process.argv[2];

async function api(key, path, body) {
  const headers = { authorization: `Bearer ${key}-secret` };
  const response = await fetch(`${url}/v1/games/obby${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  return response.json();
}

const sell = (PurchaseId, ProductId, more) => api("live", "/receipts", { PurchaseId, ProductId, PlayerId: 156, CurrencySpent: 49, ...more });

await sell("3f9c1a7e", 12345);
await sell("8b02d4c6", 456456, { in_game: true, CurrencySpent: 199 });
await sell("c71e90aa", 456457, { in_game: true, CurrencySpent: 399 });
const { cursor } = (await api("live", "/delivery", { players: [{ player: 156 }] })).players[0].ok.entries[2];
const saved = { cursor, owed: [{ seq: 3, error: "Shop:41: attempt to index nil with 'Pets'" }] };
await api("live", "/delivery", { players: [{ player: 156, cursor, saved }] });
await api("desk", "/players/156/refunds", { once: "receipt:3f9c1a7e", note: "Bought by mistake" });
await api("desk", "/players/156/ops", { once: "ticket:8841", product: "gems", args: { amount: 50 }, in_game: true, note: "Sorry for the outage" });
assert.equal((await sell("e5d8f312", 777777, { CurrencySpent: 99 })).decision, "NotProcessedYet");

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});
const page = await browser.newPage({ viewport: { width: 1180, height: 800 }, locale: "en-GB" });
const troubles = [];
page.on("pageerror", (error) => troubles.push(error.message));
page.on("console", (message) => /Content Security Policy/i.test(message.text()) && troubles.push(message.text()));
page.on("request", (request) => request.url().startsWith(url) || troubles.push(`loaded ${request.url()}`));

// Set before the page loads: a route that is added later can miss the next request.
let losesReplies = false;
await page.route("**/grants", (route) => (losesReplies ? route.fetch().then(() => route.abort()) : route.continue()));

const sees = (text) => page.getByText(text).first().waitFor();
const row = (text) => page.getByRole("row").filter({ hasText: text }).first();
const status = (text) => row(text).locator(".badge").textContent();
const dialog = page.getByRole("dialog");
const shoot = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

async function confirm(note, verb) {
  await dialog.getByLabel("Note").fill(note);
  await dialog.getByRole("button", { name: verb }).dblclick();
  await dialog.waitFor({ state: "detached" });
}

// Signing in and looking up, by keyboard alone. A game key is not enough.
await page.goto(`${url}/console`);
await sees("Support key");
await page.keyboard.type("obby");
await page.keyboard.press("Tab");
await page.keyboard.type("live-secret\n");
await sees("does not allow this");
await shoot("sign-in");
await page.keyboard.press("ControlOrMeta+a");
await page.keyboard.type("desk-secret\n");
await sees("User id or profile URL");
await page.keyboard.type("https://www.roblox.com/users/156/profile\n");
await sees("Player 156");
const statuses = await Promise.all(["e5d8f312", "ticket:8841", "c71e90aa", "8b02d4c6", "Product 12345"].map(status));
assert.deepEqual(statuses, ["deferred", "waiting", "owed", "delivered", "refunded"]);
await sees("no grant is registered for product 777777");
await sees("attempt to index nil");
await shoot("player");

// The deferred purchase, granted by hand. Roblox's retry then gives nothing more.
await row("e5d8f312").getByRole("button", { name: "Grant by hand" }).click();
await dialog.getByLabel("Product", { exact: true }).fill("vip");
await shoot("grant");
const markup = "<img src=x onerror=alert(1)>";
await confirm(markup, "Grant");
assert.equal(await status("e5d8f312"), "delivered");
await sees(markup);
assert.equal(await page.locator("main img").count(), 0);
assert.equal((await sell("e5d8f312", 777777)).outcome, "replayed");

// A grant whose reply is lost is sent again from the same dialog, and applies once.
await page.getByRole("button", { name: "Grant…" }).click();
await dialog.getByLabel("Product", { exact: true }).fill("12345");
await dialog.getByLabel("Note").fill("goodwill");
losesReplies = true;
await page.keyboard.press("Enter");
await sees("Trying again is safe");
losesReplies = false;
await confirm("goodwill", "Grant");

await row("8b02d4c6").getByRole("button", { name: "Redeliver" }).click();
await confirm("wiped", "Redeliver");
await row("ticket:8841").getByRole("button", { name: "Refund" }).click();
await sees("The game cancels it if it has not arrived");
await confirm("wrong player", "Refund");
await sees("Refund of ticket:8841");
assert.equal((await api("desk", "/players/156/entries")).entries.length, 9);

// A refund says what it will take, and one that leaves the goods can be followed by one that does not.
await row("goodwill").getByRole("button", { name: "Refund" }).click();
await sees("would be changed: take 100 from coins");
await shoot("refund");
await dialog.getByLabel("The goods").selectOption("record");
await sees("Nothing would be taken back");
await confirm("keep it", "Refund");
await row("goodwill").getByRole("button", { name: "Take back" }).click();
await confirm("on second thoughts", "Refund");
await sees("was changed: take 100 from coins");

await api("desk", "/players/156/refunds", { once: "receipt:never" });
await page.getByRole("button", { name: "Refresh" }).click();
await row("receipt:never").getByRole("button", { name: "Dismiss" }).click();
await confirm("it will not come", "Dismiss");
await sees("Dismissal of entry 12");

for (let id = 0; id < 16; id++) await sell(`more-${id}`, 67891, { in_game: true });
await page.reload();
await page.getByRole("button", { name: "Older" }).click();
await sees("3f9c1a7e");

await page.getByRole("link", { name: "Compensation sheet" }).click();
async function preview(text) {
  await page.getByLabel("CSV file").setInputFiles({ name: "sheet.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await page.getByLabel("Batch name").fill("outage");
  await page.getByRole("button", { name: "Preview" }).click();
}
await preview("player;product\n1;12345\n1,2E+11;vip");
await sees("Line 3:");
await preview("player;product\n1;12345\n2;vpi");
await sees("Mend the refused rows first");
await preview("player;product\n1;12345\n2;vip\n156;vip");
await sees("2 to grant, 0 granted before, 1 refused");
await shoot("sheet");
await page.getByRole("button", { name: "Grant 2 rows" }).click();
await confirm("outage", "Grant");
await sees("2 granted");

await page.getByRole("link", { name: "Kept webhooks" }).click();
await sees("no purchase matches receipt:<b>late</b>");
await shoot("webhooks");
await api("live", "/receipts", { PurchaseId: "<b>late</b>", PlayerId: 9, ProductId: 12345 });
await page.getByRole("button", { name: "Run again" }).click();
await dialog.getByRole("button", { name: "Run again" }).click();
await sees("None is kept");

await page.getByRole("button", { name: "Sign out" }).click();
await sees("Support key");
assert.equal(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]).includes("secret")), false);
assert.deepEqual(troubles, []);
await browser.close();
