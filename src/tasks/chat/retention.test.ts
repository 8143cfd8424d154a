import { expect, onTestFinished, test, vi } from "vitest";
import { scriptedEngine } from "../../engine/testing/scripted-engine.ts";
import { ChatTemplate } from "../../text/chat-template.ts";
import { seededRandom } from "../../text/grammar/testing/walks.ts";
import { Tokenizer } from "../../text/tokenizer.ts";

const CONTEXT = 2000;
const TEMPLATE = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}assistant:";
const retaining = (retention_ratio) => ({ type: "retention_ratio", retention_ratio });
const setUp = (template = TEMPLATE) =>
  scriptedEngine({ contextLength: CONTEXT, batchSize: 999, files: { "chat_template.jinja": template } });

/**
 * Chats until the conversation holds `contexts` times the context. `readShare` is what the model read, which is each
 * prompt's tokens after those that the turn before left in the cache, and each reply, over the chat's own tokens.
 */
async function converse(body, { contexts = 5, system = "Be brief.", template, lengthOf } = {}) {
  const { engine, model, say } = await setUp(template);
  const random = seededRandom(3);
  const words = (length) => Array.from({ length }, () => "abcdefg "[Math.floor(random() * 8)]).join("");
  const messages = [{ role: "system", content: system }];
  const turns = [];
  let [ownTokens, readTokens, cached] = [system.length + 8, 0, []];
  while (ownTokens < contexts * CONTEXT) {
    const question = words(lengthOf?.(turns.length) ?? 5 + Math.floor(random() * 20));
    const answer = words(10 + Math.floor(random() * 30));
    say(answer);
    messages.push({ role: "user", content: question });
    const { usage } = await engine.chat.completions.create({ messages, ...body });
    messages.push({ role: "assistant", content: answer });
    const { prompt } = model.requests.pop();
    const shared = prompt.findIndex((id, index) => id !== cached[index]);
    readTokens += prompt.length - shared + usage.completion_tokens;
    ownTokens += `user:${question};assistant:${answer};`.length;
    const uncutTokens = cached.length + `;user:${question};assistant:`.length;
    cached = [...prompt, ...(await engine.tokenize(answer))];
    turns.push({ dropped: usage.dropped_messages, tokens: prompt.length, uncutTokens });
  }
  const cuts = turns.filter(({ dropped }, index) => dropped !== (turns[index - 1]?.dropped ?? 0));
  return { readShare: readTokens / ownTokens, turns, cuts };
}

test.each([
  [undefined, 1500, 1000],
  [50, 1950, 1000],
  [600, 1400, 933],
  [5000, 1000, 667],
])(
  "with max_tokens %s, a chat of five contexts is read three times at most",
  async (max_tokens, room, target) => {
    const { readShare, turns, cuts } = await converse({ truncation: retaining(0.5), max_tokens });
    const auto = await converse({ truncation: "auto", max_tokens });
    expect(readShare).toBeLessThanOrEqual(3);
    expect(auto.readShare).toBeGreaterThan(3 * readShare);
    expect(Math.max(...turns.map(({ tokens }) => tokens))).toBeLessThanOrEqual(room);
    for (const { tokens, uncutTokens } of cuts) {
      expect(uncutTokens).toBeGreaterThan(room);
      // Turns have up to 80 tokens.
      expect(tokens).toBeLessThanOrEqual(target + 40);
      expect(tokens).toBeGreaterThan(target - 160);
    }
  },
);

test.each([
  ["from one section to the next", 0.5, { contexts: 40, lengthOf: () => 200 }],
  ["with long turns among the short", 0.5, { lengthOf: (turn) => (turn % 7 ? 9 : (turn * 131) % 1300) }],
  ["under a system prompt larger than the share", 0.5, { system: "s".repeat(1100), contexts: 2 }],
  ["with a small ratio", 0.1, {}],
  ["with a ratio above the prompt's room", 0.8, { contexts: 2 }],
])("the cut moves only at an overflow, and not at every turn, %s", async (_, ratio, options) => {
  const { turns, cuts } = await converse({ truncation: retaining(ratio) }, options);
  expect(cuts.filter(({ uncutTokens }) => uncutTokens <= 1500)).toEqual([]);
  expect(cuts.length).toBeGreaterThan(2);
  expect(cuts.length).toBeLessThan(turns.length / 2);
});

test("the cut lasts though the template writes more than was estimated", async () => {
  const template = TEMPLATE.replace("m.content", "m.content * 2");
  const { turns, cuts } = await converse({ truncation: retaining(0.5) }, { template });
  expect(cuts.length).toBeLessThan(turns.length / 8);
});

test("a ratio of 1 is auto, and 0 keeps little more than the last turn", async () => {
  const [one, auto, zero] = await Promise.all(
    [retaining(1), "auto", retaining(0)].map((truncation) => converse({ truncation }, { contexts: 2 })),
  );
  expect(one).toEqual(auto);
  expect(Math.max(...zero.cuts.map(({ tokens }) => tokens))).toBeLessThan(150);
});

test("a long question is still there for the next one", async () => {
  const lengthOf = (turn) => (turn === 5 ? 1300 : 10);
  const { turns } = await converse({ truncation: retaining(0.5) }, { contexts: 1, lengthOf });
  expect(turns.slice(5, 7).map(({ dropped }) => dropped)).toEqual([10, 10]);
});

test("the work does not grow with the history, and a chat that fits is rendered once", async () => {
  const { engine } = await setUp();
  const spies = [vi.spyOn(ChatTemplate.prototype, "render"), vi.spyOn(Tokenizer.prototype, "encode")];
  onTestFinished(() => vi.restoreAllMocks());
  async function workFor(count) {
    vi.clearAllMocks();
    const messages = Array(count).fill({ role: "user", content: "x".repeat(100) });
    await engine.chat.completions.create({ messages, truncation: retaining(0.5) });
    return spies.map(({ mock }) => mock.calls.reduce((sum, [input]) => sum + input.length, 0));
  }
  await workFor(1);
  expect((await workFor(10))[0]).toBe(10);
  const [renderedMessages, tokenisedCharacters] = await workFor(32_000);
  expect(renderedMessages).toBeLessThan(500);
  expect(tokenisedCharacters).toBeLessThan(60 * CONTEXT);
});
