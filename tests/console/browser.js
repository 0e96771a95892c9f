// One Chromium for all tests, and a fresh tab for each. tests/scenarios/console starts the host and sets CONSOLE_TEST.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

export const fixture = JSON.parse(process.env.CONSOLE_TEST);

const TIMEOUT_MS = 90_000;

const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"], timeout: TIMEOUT_MS });
after(() => browser.close());

/** Defines a test that also fails on a script error, a CSP violation or a cross-origin request. */
export function testInBrowser(name, body) {
  test(name, async (context) => {
    const page = await browser.newPage({ locale: "en-US" });
    context.after(() => page.close());
    page.setDefaultTimeout(TIMEOUT_MS);
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (line) => /Content Security Policy|Trusted/i.test(line.text()) && errors.push(line.text()));
    page.on("request", (request) => new URL(request.url()).origin !== fixture.url && errors.push(request.url()));
    await body(page).catch(async (error) => {
      context.diagnostic(`${errors.join("\n")}\nPage text:\n${await page.locator("body").innerText()}`);
      throw error;
    });
    assert.deepEqual(errors, []);
  });
}

export async function signIn(page, route = "", token = fixture.token) {
  await page.goto(`${fixture.url}/console#/${route}`);
  await page.getByLabel("Admin token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
}

/** Presses Tab until `control` has the focus, and then Enter. */
export async function activateByKeyboard(page, control) {
  await control.waitFor();
  for (let pressCount = 0; !(await control.evaluate((element) => element === document.activeElement)); pressCount++) {
    assert.ok(pressCount < 60, `Tab never reaches ${control}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

/** Sends from the playground: a string as text, anything else as data. */
export async function sendFromPlayground(page, content) {
  const isText = typeof content === "string";
  await page.getByRole("button", { name: /^(Send|Answer)$/ }).waitFor();
  await page.getByLabel("Send as").selectOption(isText ? "text" : "data");
  await page.getByLabel("Message", { exact: true }).fill(isText ? content : JSON.stringify(content));
  await page.keyboard.press("Enter");
}

/** Sends parts to an agent of the default tenant over JSON-RPC, and returns the task. */
export async function sendMessage(agent, parts) {
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts };
  const response = await fetch(`${fixture.url}/agents/${agent}`, {
    method: "POST",
    headers: { "content-type": "application/json", "a2a-version": "1.0" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } }),
  });
  const { result, error } = await response.json();
  assert.ifError(error);
  return result.task;
}
