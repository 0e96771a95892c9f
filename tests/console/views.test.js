import assert from "node:assert/strict";
import { activateByKeyboard, fixture, sendFromPlayground, sendMessage, signIn, testInBrowser } from "./browser.js";

const { markup, plugins } = fixture;

const getRegion = (page, name) => page.getByRole("region", { name, exact: true });
const getLink = (scope, name) => scope.getByRole("link", { name, exact: true });
const getButton = (scope, name) => scope.getByRole("button", { name, exact: true });
const waitForText = (scope, text) => scope.getByText(text).first().waitFor();
const getLastReply = (page) => page.locator(".agent-reply").last();

testInBrowser("sign-in rejects an invalid token, and sign-out clears the stored token", async (page) => {
  await page.goto(`${fixture.url}/console`);
  await page.getByLabel("Admin token").fill("wrong");
  await page.keyboard.press("Enter");
  await waitForText(page.getByRole("alert"), "Sign in failed");

  await signIn(page, "", ` ${fixture.token} `);
  await page.reload();
  await waitForText(page, "Cannot load broken.wasm");
  await activateByKeyboard(page, getButton(page, "Sign out"));
  await page.reload();
  await page.getByLabel("Admin token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
});

testInBrowser("markup in an agent's name, output and logs is escaped", async (page) => {
  const assertMarkupEscaped = async (...scopes) => {
    for (const scope of scopes) await waitForText(scope, markup);
    assert.equal(await page.locator(".injected").count(), 0);
    assert.match(await page.title(), / · Warren$/);
  };
  const task = await sendMessage("probe", [
    { data: { op: "log", text: markup } },
    { data: { op: "emit", text: markup, name: markup, description: markup } },
    { data: { op: "echo" } },
    { data: { op: "end", state: "completed", text: markup } },
    { url: "javascript:document.title='run'" },
    { url: `${fixture.url.replace("127.0.0.1", "localhost")}/picture.png`, mediaType: "image/png" },
    { raw: btoa(markup), mediaType: "text/html", filename: "page.html" },
  ]);

  await signIn(page);
  await assertMarkupEscaped(page.getByRole("table"));
  await getLink(page, markup).click();
  await assertMarkupEscaped(page.getByRole("heading", { level: 1 }), getRegion(page, "Skills"));
  await getLink(page, "Try in playground").click();
  await getButton(page, markup).waitFor();
  await sendFromPlayground(page, { op: "end", state: "completed", text: markup });
  await assertMarkupEscaped(getLastReply(page));
  await getLink(page, "Logs").click();
  await assertMarkupEscaped(page.getByRole("log", { name: "Log lines" }));
  await getLink(page, task.id.slice(-8)).click();
  await assertMarkupEscaped(getRegion(page, "Timeline"), getRegion(page, "Artifacts"), getRegion(page, "Logs"));

  assert.equal(await page.locator("a[href^=javascript]").count(), 0);
  const download = page.waitForEvent("download");
  await getRegion(page, "Artifacts").getByRole("button", { name: "page.html" }).click();
  assert.equal((await download).suggestedFilename(), "page.html");
});

testInBrowser(
  "the playground shows the route, and sends a follow-up message to an input-required task",
  async (page) => {
    await signIn(page, "playground");
    await sendFromPlayground(page, "reverse this text");
    await waitForText(getLastReply(page), "txet siht esrever");
    await waitForText(getLastReply(page), "Completed");
    assert.equal(await getLastReply(page).getByText("txet siht esrever").count(), 1);
    await waitForText(getRegion(page, "Route"), "reverse / reverse-text");
    await waitForText(getRegion(page, "Route"), "matches the message best");

    await page.getByLabel("Skill", { exact: true }).selectOption("probe/probe");
    await sendFromPlayground(page, { op: "end", state: "input-required", text: "Which city?" });
    await waitForText(getLastReply(page), "Needs input");
    await waitForText(getLastReply(page), "Which city?");
    await sendFromPlayground(page, "Lisbon");
    await waitForText(getLastReply(page), "Completed");
    await waitForText(getLastReply(page), "Lisbon");

    await getLink(getLastReply(page), "View task").click();
    for (const step of ["Which city?", "Lisbon", "Completed"]) await waitForText(getRegion(page, "Timeline"), step);
  },
);

testInBrowser("the playground streams until canceled, and the task list updates", async (page) => {
  await signIn(page, "playground?agent=ticker");
  await sendFromPlayground(page, { chunks: 10_000, delayMs: 50 });
  await waitForText(getLastReply(page), "123");
  await waitForText(getLastReply(page), "Working");
  await getButton(page, "Stop").click();
  await waitForText(getLastReply(page), "Canceled");

  await getLink(page, "Tasks").click();
  await page.getByLabel("State", { exact: true }).selectOption("input-required");
  await waitForText(page, "No tasks match");
  const task = await sendMessage("probe", [{ data: { op: "end", state: "input-required" } }]);
  await activateByKeyboard(page, getLink(page, task.id.slice(-8)));
  await activateByKeyboard(page, getButton(page, "Cancel task"));
  await activateByKeyboard(page, getButton(page.getByRole("dialog"), "Cancel task"));
  await waitForText(getRegion(page, "Timeline"), "Canceled");
});

testInBrowser("the playground works for a tenant with API keys, and preserves large integers", async (page) => {
  await signIn(page, "playground");
  await page.getByLabel("Tenant", { exact: true }).selectOption("acme");
  await page.getByRole("option", { name: "echo", exact: true }).waitFor({ state: "attached" });
  await page.getByLabel("Send as").selectOption("data");
  await page.getByLabel("Message", { exact: true }).fill('{"id": 9007199254740993}');
  await page.keyboard.press("Enter");
  await waitForText(getLastReply(page), "9007199254740993");
});

testInBrowser("a task links to its children and back", async (page) => {
  const task = await sendMessage("probe", [{ data: { op: "send", address: "reverse", text: "abc" } }]);
  await signIn(page, `tasks/${task.id}`);
  await getRegion(page, "Child tasks").getByRole("link").click();
  await waitForText(page, "reverse / reverse-text");
  await waitForText(getRegion(page, "Artifacts"), "cba");
  await getLink(getRegion(page, "Details"), task.id.slice(-8)).waitFor();
});

testInBrowser("a plugin is deployed, replaced and rolled back from the keyboard", async (page) => {
  const dialog = page.getByRole("dialog");
  const uploadPlugin = async (file) => {
    await dialog.getByLabel("WebAssembly component").setInputFiles(file);
    await activateByKeyboard(page, getButton(dialog, "Deploy"));
  };
  const getReplyText = async () => (await sendMessage("fresh", [{ text: "abc" }])).artifacts[0].parts[0].text;

  await signIn(page);
  await activateByKeyboard(page, getButton(page, "Deploy a plugin"));
  await dialog.getByLabel("Name").fill("fresh");
  await uploadPlugin(plugins.broken);
  await waitForText(dialog.getByRole("alert"), "the plugin was rejected");
  await uploadPlugin(plugins.reverse);
  await waitForText(page, "Deployed fresh");
  assert.equal(await getReplyText(), "cba");

  await activateByKeyboard(page, page.getByRole("row", { name: "fresh" }).getByRole("link"));
  await activateByKeyboard(page, getButton(page, "Deploy a version"));
  await uploadPlugin(plugins.echo);
  const rollbackButton = getRegion(page, "Versions").getByRole("button", { name: "Roll back fresh" });
  await activateByKeyboard(page, rollbackButton);
  assert.equal(await getReplyText(), "abc");
  await activateByKeyboard(page, getButton(dialog, "Roll back"));
  await waitForText(getRegion(page, "Skills"), "reverse-text");
  assert.equal(await getReplyText(), "cba");
});

testInBrowser("a deploy key can view only its own tenant's agents", async (page) => {
  await signIn(page, "agents/echo", fixture.deployKey);
  await waitForText(getRegion(page, "Versions"), "Serving");
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allInnerTexts(), ["Agents"]);
  assert.deepEqual(await page.getByRole("option").allInnerTexts(), ["acme"]);
});

testInBrowser("usage is charted, and the keyboard selects a bar", async (page) => {
  await sendMessage("reverse", [{ text: "abc" }]);
  await signIn(page, "usage?since=1h");
  await waitForText(getRegion(page, "By agent"), "reverse");
  const chart = getRegion(page, "Tasks");
  assert.ok((await chart.locator(".bar i").first().boundingBox()).height > 1);
  await chart.getByRole("application").press("Home");
  await waitForText(chart.getByRole("status"), /reverse\s*0/);
  await page.getByLabel("Show", { exact: true }).selectOption("tenant");
  await waitForText(getRegion(page, "By tenant"), "default");
});

testInBrowser("a view reports an unreachable host, and recovers", async (page) => {
  await signIn(page);
  await page.getByRole("table").waitFor();
  await page.context().setOffline(true);
  await waitForText(page, "This may be out of date");
  await page.context().setOffline(false);
  await page.getByText("This may be out of date").waitFor({ state: "detached" });
});

testInBrowser("at laptop width no table overflows, and filters do not wrap", async (page) => {
  const task = await sendMessage("probe", [{ data: { op: "send", address: "reverse", text: "abc" } }]);
  await page.setViewportSize({ width: 1200, height: 740 });
  await signIn(page);
  for (const route of ["agents/reverse", `tasks/${task.id}`, "tasks", "usage"]) {
    await page.goto(`${fixture.url}/console#/${route}`);
    await page.reload();
    assert.ok(await page.locator(".table").evaluate((table) => table.scrollWidth <= table.clientWidth), route);
    const topOffsets = await page
      .locator(".filters select")
      .evaluateAll((filters) => filters.map((filter) => filter.offsetTop));
    assert.ok(new Set(topOffsets).size <= 1, route);
  }
});

testInBrowser("at phone width no view overflows, and the theme persists", async (page) => {
  const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await page.setViewportSize({ width: 360, height: 740 });
  await signIn(page);
  const lightBackground = await getBackgroundColor();
  await getButton(page, "Switch theme").click();
  for (const route of ["agents", "agents/probe", "playground", "tasks", "logs", "usage"]) {
    await page.goto(`${fixture.url}/console#/${route}`);
    await page.reload();
    await page.locator("main :is(.card:not(.skeleton) .empty, table, .log)").first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, route);
    assert.notEqual(await getBackgroundColor(), lightBackground);
  }
});
