/** What bench/limits.ts sends: requests past each limit, and requests that grow. */
import type { Engine } from "../src/engine/types.ts";

/** Builds its input at once, and gives the call that is measured. */
type Prepare = (engine: Engine) => () => Promise<unknown>;

export interface Refusal {
  prepare: Prepare;
  contextLength?: number;
  template?: string;
}

const user = (content: unknown) => ({ role: "user", content });
const tool = (fields: object) => ({ type: "function", function: { name: "f", ...fields } });
const format = (schema: object) => ({
  response_format: { type: "json_schema", json_schema: { name: "s", schema } },
});
const listOf = <Item>(length: number, item: (index: number) => Item) =>
  Array.from({ length }, (_, index) => item(index));
const properties = (count: number) => ({
  type: "object",
  properties: Object.fromEntries(listOf(count, (index) => [`p${index}`, { type: "string" }])),
});

/** Seeded, so that no stretch repeats. */
function drawn(length: number, alphabet: string): string {
  let seed = 1;
  const draw = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return alphabet[seed % alphabet.length];
  };
  return listOf(length / 1000, () => listOf(1000, draw).join("")).join("");
}
const word = (length: number) => drawn(length, "abcdefghijklmnopqrstuvwxyz");

function chat(fields: () => object): Prepare {
  return (engine) => {
    const body = { messages: [user("Hi")], ...fields() };
    return () => engine.chat.completions.create(body as never);
  };
}
const saying = (text: () => string, contextLength = 40_960) => ({
  prepare: chat(() => ({ messages: [user(text())] })),
  contextLength,
});
const asking = (fields: () => object) => ({ prepare: chat(fields) });
const rendering = (template: string, messageCount = 1) => ({
  prepare: chat(() => ({ messages: listOf(messageCount, () => user("Hi")) })),
  template,
});
const answered = (fields: () => object) => ({
  prepare: chat(() => ({ messages: [user("Hi"), { role: "assistant", ...fields() }, user("Hi")] })),
  contextLength: 40_960,
  template: "{% for m in messages %}{{ m.reasoning_content }}{{ m.content }}{% endfor %}",
});
const ENDLESS = "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}";
const HOARDING =
  "{% set ns = namespace(x=0) %}{% for a in range(99999) %}{% set ns.x = [ns.x, range(99999)] %}{% endfor %}";

function calling<Input>(
  make: () => Input,
  call: (engine: Engine, input: Input) => Promise<unknown>,
): Prepare {
  return (engine) => {
    const input = make();
    return () => call(engine, input);
  };
}
const tokenizing = (text: () => string) => calling(text, (engine, input) => engine.tokenize(input));
const posting = (text: () => string) => ({
  prepare: calling(text, async (engine, body) => {
    const response = await engine.fetch("/v1/chat/completions", { method: "POST", body });
    throw (await response.json()).error;
  }),
});

export const REFUSALS: Record<string, Refusal> = {
  "A word of 328,000 letters, context 4,096": saying(() => word(328_000), 4096),
  "A word of 3.3 million letters, context 40,960": saying(() => word(3.3e6)),
  "3.3 million times one letter": saying(() => "a".repeat(3.3e6)),
  "3.3 million ideographs": saying(() => drawn(3.3e6, "你好世界龘")),
  "3.3 million brackets": saying(() => "<".repeat(3.3e6)),
  "3.3 million brackets from the assistant": answered(() => ({ content: "<".repeat(3.3e6) })),
  "1.9 million brackets of reasoning": answered(() => ({ reasoning_content: "<".repeat(1.9e6) })),
  "1.9 million characters of tags in reasoning": answered(() => ({ reasoning_content: "[a]".repeat(6.3e5) })),
  "3.3 million dashes and equals signs, in runs of 50": saying(() =>
    drawn(66_000, "-=").replace(/./g, (sign) => sign.repeat(50)),
  ),
  "32,000 messages": asking(() => ({ messages: listOf(32_000, () => user("Hi")) })),
  "32,000 messages, with a retention ratio": asking(() => ({
    messages: listOf(32_000, () => user(drawn(200, "etaoinsh  "))),
    truncation: { type: "retention_ratio", retention_ratio: 0.5 },
  })),
  "A million messages": asking(() => ({ messages: listOf(1e6, () => user("Hi")) })),
  "A name of 8 MB": asking(() => ({ messages: [{ ...user("Hi"), name: word(8e6) }] })),
  "Reasoning of 8 MB": asking(() => ({ messages: [{ role: "assistant", reasoning_content: word(8e6) }] })),
  "A description of 8 MB": asking(() => ({ tools: [tool({ description: word(8e6) })] })),
  "A description of 0.9 MB": asking(() => ({ tools: [tool({ description: word(9e5) })] })),
  "A tool of 7.5 MB": asking(() => ({ tools: [tool({ parameters: properties(270_000) })] })),
  "A tool of 40,000 parameters": asking(() => ({ tools: [tool({ parameters: properties(40_000) })] })),
  "A tool of 16,000 parameters": asking(() => ({ tools: [tool({ parameters: properties(16_000) })] })),
  "A body of 8 MB of `{},`": posting(() => `{"messages":[${"{},".repeat(2.7e6)}{}]}`),
  "A body of 8 MB of nested arrays": posting(() => "[".repeat(4e6) + "]".repeat(4e6)),
  "A schema of 15,000 properties": asking(() => format(properties(15_000))),
  "`allOf` of 200,000 entries": asking(() => format({ allOf: listOf(200_000, () => ({})) })),
  "Two patterns of a million states": asking(() =>
    format({ allOf: [..."ab"].map((letter) => ({ type: "string", pattern: `^[ab]*${letter}[ab]{20}$` })) }),
  ),
  "A `oneOf` of 2,000 objects": asking(() =>
    format({
      oneOf: listOf(2000, (index) => ({
        properties: { k: { const: index } },
        required: ["k"],
        type: "object",
      })),
    }),
  ),
  "A template that replaces to 400 MB": rendering("{{ ('a' * 20000).replace('a', 'b' * 20000) }}"),
  "A template that loops on": rendering(ENDLESS),
  "A template that loops on, with 1,000 messages": rendering(ENDLESS, 1000),
  "A template that hoards, with 1,000 messages": rendering(HOARDING, 1000),
  "A prompt of 4 million ids": {
    prepare: calling(
      () => Array<number>(4e6).fill(1),
      (engine, prompt) => engine.completions.create({ prompt }),
    ),
  },
  "20 MB to tokenize": { prepare: tokenizing(() => "a".repeat(2e7)) },
};

/** Each is run at a scale of 1 and of 10. */
export const GROWING: Record<string, (scale: number) => Prepare> = {
  "`tokenize`, a word of 300,000 letters": (scale) => tokenizing(() => word(3e5 * scale)),
  "`tokenize`, 300,000 characters of words": (scale) => tokenizing(() => drawn(3e5 * scale, "etaoinsh  ")),
  "`tokenize`, 300,000 spaces": (scale) => tokenizing(() => " ".repeat(3e5 * scale)),
  "`tokenize`, 300,000 combining marks": (scale) => tokenizing(() => drawn(3e5 * scale, "\u0301\u0323")),
  "Embedding a word of 300,000 letters": (scale) =>
    calling(
      () => word(3e5 * scale),
      (engine, input) => engine.embeddings.create({ input }),
    ),
  "Reranking 100 documents by a word of 300,000 letters": (scale) =>
    calling(
      () => ({ query: word(3e5 * scale), documents: listOf(100 * scale, () => drawn(3000, "etaoin ")) }),
      (engine, body) => engine.rerank(body),
    ),
  "A chat of 3,000 messages": (scale) =>
    chat(() => ({ messages: listOf(3000 * scale, (index) => user(`${index}`)) })),
  "A tool of 1,600 parameters": (scale) =>
    chat(() => ({ tools: [tool({ parameters: properties(1600 * scale) })] })),
};
