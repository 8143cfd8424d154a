/** How the chat page shows and steers a conversation, against a scripted engine. */

import { beforeAll, expect, test } from "vitest";
import {
  button,
  changeSettings,
  converse,
  eventually,
  expectAccessible,
  figuresOf,
  messageBox,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

const lastRequest = (page) => page.evaluate(() => window.calls.requests.at(-1));
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

test("Markdown shows with coloured code, tables, reasoning and copy buttons, and fits a phone", async () => {
  const code = `def f(x):\n\n    return "${"wide ".repeat(30)}" # done`;
  const answer = `# Title\n\nA **b** &amp; &lt;c&gt; &#38;lt; \`<d> &amp;\`\n\n\`\`\`py\n${code}\n\`\`\`\n\n| x | y |\n|---|--:|\n| 1<br>2 | 3 |\n\n3. [x] four`;
  const page = await site.chat({ answer, reasoning: "Let me *think*.", tokensPerSecond: 500 });
  const turn = await converse(page, "Show me");
  expect(await turn.locator(".reply p").textContent()).toBe("A b & <c> &lt; <d> &amp;");
  expect(await turn.locator(".keyword").allTextContents()).toEqual(["def", "return"]);
  expect(await turn.locator("pre").textContent()).toBe(`${code}\n`);
  expect(await turn.locator("td").allInnerTexts()).toEqual(["1\n2", "3"]);
  expect(await turn.locator("ol").getAttribute("start")).toBe("3");
  expect(await figuresOf(turn)).toMatch(
    /^100 tokens\/s · \d+ tokens · first after 40 ms · context \d+ of 4,096$/,
  );
  expect(await page.locator("[aria-live] .spoken").textContent()).toContain("four");

  expect(await turn.getByText("Let me think.").count()).toBe(0);
  await turn.getByText("Reasoning").click();
  await turn.getByText("Let me think.").waitFor();
  await button(turn, "Copy code").click();
  expect(await clipboard(page)).toBe(code);
  await button(turn, "Copy answer").click();
  expect(await clipboard(page)).toBe(answer);
  await expectAccessible(page);

  await page.setViewportSize({ width: 320, height: 600 });
  const overflows = (element) => element.scrollWidth > element.clientWidth;
  expect(await page.locator("html").evaluate(overflows)).toBe(false);
  expect(await page.locator(".scroller").evaluate(overflows)).toBe(false);
  await button(page, "Chats").click();
  await button(page, "New chat").click();
  expect(await page.getByRole("navigation").isVisible()).toBe(false);
  expect(await turn.count()).toBe(0);
});

test("what a model writes runs no script and loads nothing", async () => {
  const page = await site.chat({});
  const markup = [
    "<script>window.ran = true</script>",
    '<img src="/picture.png" onerror="window.ran = true">',
    'Inline <b onclick="window.ran = true">bold</b> <iframe src="/frame"></iframe>',
    "<style>body { background: url(/picture.png) }</style>",
  ];
  const links = `[a](javascript:window.ran=true) [b](data:text/html,x) [c](/here) ![d](${site.url}picture.png)`;
  await setScript(page, { answer: [...markup, links].join("\n\n"), tokensPerSecond: 500 });
  const requests = [];
  page.on("request", (request) => request.url().includes("/assets/") || requests.push(request.url()));
  const turn = await converse(page, "<i>question</i>");
  expect(await turn.locator(".question").textContent()).toBe("<i>question</i>");
  expect(await turn.locator(".reply p").allTextContents()).toEqual([...markup, "a b c Image: d"]);
  const inside = await turn
    .locator(".reply p *")
    .evaluateAll((all) => all.map(({ href, rel }) => [href, rel]));
  expect(inside).toEqual([[`${site.url}picture.png`, "noreferrer"]]);
  expect([requests, await page.evaluate(() => window.ran)]).toEqual([[], undefined]);
  expect(await page.locator("meta[http-equiv]").getAttribute("content")).toContain("default-src 'none'");
});

test("settings reach the request and outlast a reload", async () => {
  const page = await site.chat({
    answer: '{"a": "*b*"}',
    capabilities: ["chat", "completions", "reasoning"],
  });
  await changeSettings(page, {
    "System prompt": "Be brief.",
    "JSON schema": '{"type": "object"}',
    Temperature: "0",
    "Top-p": "0.9",
    "Top-k": "20",
    "Min-p": "0.05",
    "Repeat penalty": "1.1",
    Seed: "7",
    "Token limit": "99",
    "Context length": "512",
  });
  await button(page, "Reason").click();
  await button(page, "Settings").click();
  await page.getByLabel("Theme").selectOption("dark");
  await expectAccessible(page);
  await button(page, "Reload the model to apply").click();
  await eventually(async () =>
    expect(await page.evaluate(() => window.calls.loads[1].contextLength)).toBe(512),
  );

  await page.reload();
  await messageBox(page).waitFor();
  await setScript(page, { answer: '{"a": "*b*"}' });
  expect(await page.evaluate(() => getComputedStyle(document.body).colorScheme)).toBe("dark");
  const turn = await converse(page, "Hi");
  expect(await turn.locator("pre").textContent()).toBe('{"a": "*b*"}\n');
  expect(await lastRequest(page)).toMatchObject({
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Hi" },
    ],
    response_format: { json_schema: { schema: { type: "object" } } },
    chat_template_kwargs: { enable_thinking: true },
    temperature: 0,
    top_p: 0.9,
    top_k: 20,
    min_p: 0.05,
    repetition_penalty: 1.1,
    seed: 7,
    max_tokens: 99,
  });

  await changeSettings(page, { "JSON schema": "{oops" });
  expect(await (await converse(page, "Again")).textContent()).toContain("schema in the settings is not JSON");
});

test("Enter sends, but not with Shift or during IME composition, and Escape stops", async () => {
  const page = await site.chat({ holdsReply: true });
  await page.keyboard.insertText("にほん");
  await messageBox(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await messageBox(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await page.keyboard.press("Shift+Enter");
  expect(await messageBox(page).inputValue()).toBe("にほん\n");
  await page.keyboard.press("Enter");
  await page.locator(".reply", { hasText: "Hello." }).waitFor();
  await page.keyboard.press("Escape");
  expect(await figuresOf(page)).toBe("Stopped");
});

test("the page follows a reply only while the reader is at its end", async () => {
  const page = await site.chat({ answer: "A line.\n\n".repeat(3000), tokensPerSecond: 100 });
  await send(page, "Go");
  const scroller = page.locator(".scroller");
  const top = () => scroller.evaluate(({ scrollTop }) => scrollTop);
  const height = () => scroller.evaluate(({ scrollHeight }) => scrollHeight);
  await eventually(async () => expect(await top()).toBeGreaterThan(200));

  const left = await scroller.evaluate((element) => {
    element.scrollTop -= 10;
    return { top: element.scrollTop, height: element.scrollHeight };
  });
  await eventually(async () => expect(await height()).toBeGreaterThan(left.height + 300));
  expect(await top()).toBe(left.top);

  await button(page, "Go to the end").click();
  const end = await height();
  await eventually(async () => expect(await top()).toBeGreaterThan(end));
});

test("tokens that come between two frames are painted together", async () => {
  const page = await site.chat({ answer: "word".repeat(300), tokensPerSecond: 1000, holdsReply: true });
  await page.evaluate(() => {
    window.waiting = [];
    window.requestAnimationFrame = (callback) => window.waiting.push(callback);
    // The periodic save paints too.
    window.setInterval = () => 0;
  });
  await send(page, "Go");
  await eventually(async () => expect(await page.evaluate(() => window.calls.sentTokens)).toBe(300));
  expect(await page.locator(".reply").textContent()).toBe("");
  await page.evaluate(() => {
    for (const callback of window.waiting.splice(0)) callback();
  });
  expect(await page.locator(".reply").textContent()).toBe("word".repeat(300));
});
