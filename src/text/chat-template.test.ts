/** The limits on a template. What templates print is held against transformers in e2e/text.test.ts. */
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { ChatTemplate } from "./chat-template.ts";

const render = (source, content = "Hi") => new ChatTemplate(source, {}).render([{ role: "user", content }]);
const failure = (cause) =>
  expect.objectContaining({ code: "template-failed", message: expect.stringMatching(cause) });
const doubling = (start, twice) =>
  `{% set ns = namespace(x=${start}) %}{% for i in range(60) %}{% set ns.x = ${twice} %}{% endfor %}{{ ns.x }}`;

// A busy machine must not reach the limit on time first. A spy would keep a record of millions of calls.
const clock = { now: () => 0 };
beforeEach(() => {
  clock.now = () => 0;
  vi.stubGlobal("performance", clock);
});
afterAll(() => vi.unstubAllGlobals());

test.each([
  ["a long range", "{{ range(1000000000) }}", "range may hold 100000"],
  ["a string that doubles", doubling("'a'", "ns.x + ns.x"), "made more than"],
  ["a list that doubles", doubling("[1]", "ns.x + ns.x"), "made more than"],
  ["a list that nests", doubling("[1]", "[ns.x, ns.x]"), "made more than"],
  ["much output", `{% for i in range(9999) %}${"a".repeat(999)}{% endfor %}`, "made more than"],
  ["endless recursion", "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "stack"],
  ["a long source", "a".repeat(500_001), "longer than 500000"],
])("%s is refused", (_, source, cause) => {
  expect(() => render(source)).toThrow(failure(cause));
});

test("a template that runs on is stopped", () => {
  let nowMs = 0;
  clock.now = () => nowMs++;
  const loops = `${"{% for i in range(99) %}".repeat(9)}${"{% endfor %}".repeat(9)}`;
  expect(() => render(loops)).toThrow(failure("more than 2000 ms"));
});

test("a long conversation is no reason to stop one", () => {
  expect(render("{{ messages[0].content | tojson }}", "\n".repeat(2e6))).toHaveLength(4e6 + 2);
});
