/** How the chat page shows a model's Markdown and formulas, against a scripted engine. */

import { beforeAll, expect, onTestFinished, test } from "vitest";
import {
  converse,
  eventually,
  expectAccessible,
  PHONE,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

const { raw } = String;
const MATHS_FILES = /typeset|\.woff2/;

let site;
beforeAll(async () => {
  site = await startSite("scripted", { viewport: PHONE.viewport });
  return site.close;
});

async function show(page, answer, script = {}) {
  await setScript(page, { answer, ...script });
  return (await converse(page, "Go on")).locator(".markdown");
}

const typesetCount = (reply, count) =>
  eventually(async () => expect(await reply.locator("math").count()).toBe(count));
const directions = (elements) =>
  elements.evaluateAll((all) => all.map((one) => getComputedStyle(one).direction));
const overflows = (element) => element.scrollWidth > element.clientWidth;

test("arithmetic, identifiers, paths, prices and ranges show as typed, and fetch nothing for maths", async () => {
  const page = await site.chat();
  const typed = [
    "2*3*4 = 24",
    "2**3 + 4**2",
    "__init__",
    raw`C:\Users\me\.config`,
    "$5 and $10",
    "3~5天，最多7~10天",
  ];
  const reply = await show(page, [...typed, "**注意：**请先备份。", raw`*a* \*b\* ${"`$c$`"}`].join("\n\n"));
  expect(await reply.locator("p").allTextContents()).toEqual([...typed, "注意：请先备份。", "a *b* $c$"]);
  expect(await reply.locator("p *").allTextContents()).toEqual(["注意：", "a", "$c$"]);
  const fetched = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
  expect(fetched.filter((name) => MATHS_FILES.test(name))).toEqual([]);
});

test("Arabic lists, quotes and tables run from the right, but not their code and formulas", async () => {
  const page = await site.chat();
  const reply = await show(
    page,
    "- مرحبا `f(x)`\n\n- Python لغة $a-b$\n\n> اقتباس\n\n| الاسم | العمر |\n|-|-|\n| علي | 3 |\n\n1. نص\n   ```\n   a;\n   ```\n\nEnglish",
  );
  expect(new Set(await directions(reply.locator("ul, ol, li, li p, blockquote, table, td")))).toEqual(
    new Set(["rtl"]),
  );
  expect(new Set(await directions(reply.locator("code, .formula, :scope > p")))).toEqual(new Set(["ltr"]));
  const quoteBorder = await reply
    .locator("blockquote")
    .evaluate((quote) => getComputedStyle(quote).borderRightWidth);
  expect(quoteBorder).toBe("2px");
});

test("formulas are typeset in the page's font, and wide ones scroll by keyboard within a phone", async () => {
  const page = await site.chat();
  const reply = await show(
    page,
    raw`\(ax^2\) and $\mathbf{x}_i + \mathbf{y}_{j}$ for $5 and $10

\[ \frac{\colorbox{yellow}{1}}{\textcolor{black}{2}} \]

$$
${"a + ".repeat(40)}

b
$$

| $|x|$ | $\frac{${"c".repeat(9)}}{2}$ |
|-|-|

So $\sqrt{${"d + ".repeat(40)}e}$`,
  );
  await typesetCount(reply, 7);
  expect(await reply.locator("msup").textContent()).toBe("x2");
  expect(await reply.locator("p").first().textContent()).toMatch(/ for \$5 and \$10$/);
  expect(await page.evaluate(() => [...document.fonts].map(({ status }) => status))).toEqual([
    "loaded",
    "loaded",
  ]);
  expect(await reply.evaluate(overflows)).toBe(false);
  const highlight = reply.locator("[mathbackground]");
  expect(await highlight.evaluate((box) => getComputedStyle(box).backgroundColor)).toMatch(/0\.25\)$/);
  const wide = reply.locator(".formula[tabindex]");
  await eventually(async () => expect(await wide.count()).toBe(2));
  for (const formula of await wide.all()) {
    await formula.press("ArrowRight");
    await eventually(async () =>
      expect(await formula.evaluate(({ scrollLeft }) => scrollLeft)).toBeGreaterThan(0),
    );
  }
  await expectAccessible(page);
});

test("a formula is typeset while it streams, never shows its source, and ends as if it had come whole", async () => {
  const page = await site.chat();
  const answer = raw`So \(\alpha_1 + \frac{a}{b}\):
$$
x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a} + \left( \begin{matrix} 1 \\ 2 \end{matrix} \right)
$$`;
  const whole = await show(page, answer);
  await typesetCount(whole, 2);
  const seen = await page.evaluateHandle(() => {
    const texts = new Set();
    const note = () => {
      for (const { textContent } of document.querySelectorAll(".formula")) texts.add(textContent);
    };
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
    return texts;
  });
  const streamed = await show(page, answer, { tokensPerSecond: 30 });
  expect(await streamed.innerHTML()).toBe(await whole.innerHTML());
  expect(await seen.evaluate((texts) => [...texts].filter((text) => /[\\$]/.test(text)))).toEqual([]);

  await setScript(page, { answer: raw`$$\frac{1}{2} + \sqrt{x`, holdsReply: true });
  const turn = await send(page, "Go on");
  await turn.locator("msqrt").waitFor();
  await setScript(page, { holdsReply: false });
  await turn.getByText(raw`$$\frac{1}{2} + \sqrt{x`).waitFor();
});

test("a percent sign in a formula starts no comment", async () => {
  const reply = await show(
    await site.chat(),
    raw`$25% \times 80 = 20$, \[ \text{Cost} = 5% \times 200 \], $\text{50% off}$ and $5\% + 1$`,
  );
  await typesetCount(reply, 4);
  const shown = await reply.locator("math").allTextContents();
  expect(shown.map((text) => text.replace(/\s/g, ""))).toEqual([
    "25%×80=20",
    "Cost=5%×200",
    "50%off",
    "5%+1",
  ]);
});

test("TeX that is invalid, unbounded or reaches outside its formula stays text", async () => {
  const page = await site.chat();
  const refused = [
    raw`\frac{1}\unknown <img src=x>`,
    raw`\href{https://a.example}{x}`,
    raw`\includegraphics{https://a.example/a.png}`,
    raw`\class{callout}{x}`,
    raw`\id{a}{x}`,
    raw`\style{position:fixed}{x}`,
    raw`\def\a#1{\a{#1#1}}\a{x}`,
    raw`\begin{alignat}{999999999}x\end{alignat}`,
    `${raw`\sqrt{`.repeat(200)}x${"}".repeat(200)}`,
    "x+".repeat(2001),
  ].map((tex) => `$$\n${tex}\n$$`);
  const tamed = [
    raw`x \label{a} \tag{1} \ref{a} \eqref{a}`,
    raw`\pmb{x} \cancelto{0}{y} \sideset{_a}{^b}\sum`,
    raw`\rule{9999em}{9999em} \kern{-9999em} x`,
    `${raw`\mathllap{`.repeat(30)}x${"}".repeat(30)}`,
  ].map((tex) => `$$\n${tex}\n$$`);
  const reply = await show(page, [...tamed, ...refused].join("\n\n"));
  await typesetCount(reply, tamed.length);
  expect(await reply.locator(".formula:not(:has(math))").allTextContents()).toEqual(refused);
  expect(await reply.locator("a, img, [href], [id]").count()).toBe(0);
  expect((await reply.locator(".formula").nth(2).boundingBox()).height).toBeLessThan(250);
  expect(await reply.evaluate(overflows)).toBe(false);
});

test.for([/typeset/, /\.woff2/])(
  "if %s cannot be fetched the source shows, and a later formula tries again",
  async (file) => {
    const page = await site.chat();
    await page.route(file, (route) => route.abort());
    onTestFinished(() => page.unroute(file));
    const warned = page.waitForEvent("console", (line) => line.text().includes("Formulas show as typed"));
    const first = await show(page, "So $x^2$.");
    await warned;
    expect(await first.textContent()).toBe("So $x^2$.");
    await page.unroute(file);
    await typesetCount(await show(page, "And $y^2$."), 1);
    await typesetCount(first, 1);
  },
);
