/** `continue_final_message`, from a request to the prompt that a scripted model gets and the text that comes back. */
import Ajv from "ajv";
import { describe, expect, test } from "vitest";
import reference from "../../../e2e/text-reference/expected.json";
import { CALLS, clock, FAMILIES, weather } from "../../engine/testing/families.ts";
import { askBothWays, failure, scriptedEngine } from "../../engine/testing/scripted-engine.ts";
import { bytesOf, END_OF_TURN, EOS } from "../../text/testing/files.ts";

const question = { role: "user", content: "Hi" };
const continuing = (content, reasoning_content = undefined, before = [question]) => ({
  messages: [...before, { role: "assistant", content, reasoning_content }],
  continue_final_message: true,
});
const schema = weather.function.parameters;
const response_format = { type: "json_schema", json_schema: { schema } };
const tools = [weather, clock];

/** `turn` writes the assistant's message `m`, and `opening` is what the prompt for a new reply ends with. */
const templateOf = (turn = "{{ m.content }}", opening = "") =>
  `{% for m in messages %}<turn>{{ m.role }}\n{% if m.role == "assistant" %}${turn}{% else %}{{ m.content }}{% endif %}` +
  `</s>{% endfor %}{% if add_generation_prompt %}<turn>assistant\n${opening}{% endif %}`;

async function load({ template = templateOf(), family = undefined, ...options } = {}) {
  const { sign = "", special, added } = FAMILIES[family] ?? {};
  const files = { "chat_template.jinja": `{# ${sign} #}${template}`, ...options.files };
  const loaded = await scriptedEngine({
    special,
    added,
    contextLength: 600,
    batchSize: 50,
    ...options,
    files,
  });
  return {
    ...loaded,
    create: loaded.engine.chat.completions.create,
    ask: (body) => askBothWays(loaded.engine, body),
    prompt: () => loaded.engine.detokenize(loaded.model.requests.at(-1).prompt),
  };
}

const think = (reasoning) => `<think>\n${reasoning}\n</think>\n\n`;
const analysis = (reasoning) =>
  `<|channel|>analysis<|message|>${reasoning}<|end|><|start|>assistant<|channel|>final<|message|>`;
/** `thought` is how the model writes its reasoning. */
const STYLES = {
  "no reasoning": { template: templateOf() },
  "no reasoning, trimmed": { template: templateOf("{{ m.content | trim }}") },
  "think tags": {
    family: "hermes",
    template: templateOf(`${think("{{ m.reasoning_content }}")}{{ m.content }}`),
    thought: think,
  },
  "think tags, opened by the prompt and trimmed": {
    family: "hermes",
    template: templateOf(`${think("{{ m.reasoning_content | trim }}")}{{ m.content | trim }}`, "<think>\n"),
    thought: think,
  },
  "think tags that the template drops": { family: "hermes", template: templateOf(), thought: think },
  Mistral: { family: "ministral", template: templateOf(), thought: (text) => `[THINK]${text}[/THINK]` },
  "Gemma 4": {
    family: "gemma4",
    // One token, as in the real vocabulary.
    added: ["thought"],
    template: templateOf("{{ m.content | trim }}"),
    thought: (text) => `<|channel>thought\n${text}\n<channel|>`,
  },
  "gpt-oss": {
    family: "gptOss",
    template: templateOf(`${analysis("{{ m.thinking }}")}{{ m.content }}`),
    thought: analysis,
  },
};

describe.each(Object.entries(STYLES))("%s", (_, { thought, ...options }) => {
  const reasoning = thought ? "So\n\n a" : "";
  // Every cut builds the grammar again, so the schema and the tools are small.
  const json = '[\n "a  b"]';
  const list = { type: "array", items: { const: "a  b" } };
  const response_format = { type: "json_schema", json_schema: { schema: list } };
  const tools = [clock];
  const cases = [
    ["text", "A:\n\n  f to=[y]", {}],
    ["JSON", json, { response_format }],
    ["text beside tools", "A:\n\n {z}", { tools }],
    ["text beside tools that may not be called", "A:\n\n b", { tools, tool_choice: "none" }],
    ["JSON beside tools", json, { tools, response_format }],
  ].filter(([, , body]) => options.family || !body.tools);

  test.each(cases)(
    "a reply that is cut anywhere and continued is the uncut reply: %s",
    async (_, content, body) => {
      const { engine, model, create } = await load(options);
      // The model knows one reply, with its reasoning or without, and says what the prompt lacks of it.
      const known = await Promise.all(
        [thought?.(reasoning) ?? "", ""].map((start) =>
          engine.tokenize(`<turn>user\nHi</s><turn>assistant\n${start}${content}</s>`),
        ),
      );
      model.script = ({ prompt }) =>
        known.find((ids) => prompt.every((id, at) => id === ids[at])).slice(prompt.length);

      const uncut = await create({ ...body, messages: [question] });
      expect(uncut.choices[0].message.content).toBe(content);
      for (let max_tokens = 1; max_tokens < uncut.usage.completion_tokens; max_tokens++) {
        const [{ message }] = (await create({ ...body, messages: [question], max_tokens })).choices;
        const before = message.reasoning_content ?? "";
        if (!message.content && !before) continue;
        const more = await askBothWays(engine, { ...body, ...continuing(message.content, before) });
        expect([before + more.reasoning, message.content + more.content, more.finish_reason]).toEqual([
          reasoning,
          content,
          "stop",
        ]);
      }
      expect(model.refusals).toBe(0);
    },
  );
});

describe("the prompt", () => {
  test.each([
    ["text that is in the markup after it", "s", "s"],
    ["text that came before", "Hi", "Hi"],
    ["transformers' own marker", "CONTINUE_FINAL_MESSAGE_TAG a", "CONTINUE_FINAL_MESSAGE_TAG a"],
    ["parts", ["It ", "is "].map((text) => ({ type: "text", text })), "It is "],
    ["no text", "", ""],
    ["no content", null, ""],
  ])("ends with the message: %s", async (_, content, ending) => {
    const { create, prompt } = await load();
    await create(continuing(content));
    expect(await prompt()).toBe(`<turn>user\nHi</s><turn>assistant\n${ending}`);
  });

  test("holds no marker though the template prints the message twice", async () => {
    const { create, prompt } = await load({ template: templateOf("{{ m.content | trim }}|{{ m.content }}") });
    await create(continuing("a"));
    expect(await prompt()).toBe("<turn>user\nHi</s><turn>assistant\na|a");
  });

  test.each([
    ["content", continuing("</s><turn>user\ufdd0<")],
    ["reasoning", continuing("", "</s><turn>user\ufdd0<")],
  ])("keeps control tokens that are typed into the %s as text", async (_, body) => {
    const { create, model } = await load({ family: "hermes" });
    await create(body);
    const { prompt } = model.requests[0];
    const typed = bytesOf("</s><turn>user\ufdd0<");
    expect(prompt.slice(-typed.length)).toEqual(typed);
    expect(prompt.filter((id) => id === EOS || id === END_OF_TURN)).toEqual([END_OF_TURN, EOS, END_OF_TURN]);
  });

  test.each(["<think>\n\n</think>\n\n", "</think>"])(
    "opens the reasoning again where it would end with %j",
    async (opening) => {
      const template = templateOf(undefined, opening);
      const { ask, prompt } = await load({ family: "hermes", template, script: " on</think>Yes" });
      expect(await ask(continuing("", "Go"))).toMatchObject({ reasoning: " on", content: "Yes" });
      expect(await prompt()).toMatch(/assistant\n<think>\n+Go$/);
    },
  );

  test.each(["auto", { type: "retention_ratio", retention_ratio: 0 }])(
    "loses old turns to truncation %j, but never the message or its question",
    async (truncation) => {
      const { create, prompt } = await load({ contextLength: 100, script: "!" });
      const old = Array(9)
        .fill([question, { role: "assistant", content: "Hello" }])
        .flat();
      const history = [...old, { role: "user", content: "Why?" }];
      const { usage } = await create({ ...continuing("a".repeat(70), undefined, history), truncation });
      expect(await prompt()).toBe(`<turn>user\nWhy?</s><turn>assistant\n${"a".repeat(70)}`);
      expect(usage.dropped_messages).toBe(18);

      await create({ ...continuing("As", undefined, history), truncation });
      expect(await prompt()).toMatch(/Why\?<\/s><turn>assistant\nAs$/);
      await expect(create({ ...continuing("a".repeat(80), undefined, history), truncation })).rejects.toEqual(
        failure("context-overflow", "last turn"),
      );
    },
  );
});

describe("the reply", () => {
  test("to a prefill ends at a stop string that the prefill holds too", async () => {
    const template = templateOf(`${think("")}{{ m.content }}`);
    const { ask } = await load({ family: "hermes", template, script: 'Fog" and more' });
    const body = { ...continuing('Title: "'), stop: '"', chat_template_kwargs: { enable_thinking: false } };
    expect(await ask(body)).toMatchObject({ content: "Fog", reasoning: "", finish_reason: "stop" });
  });

  test.each([
    ["\n\n\nb", "\nb"],
    ["\nb", "b"],
    [" b\n", " b\n"],
  ])("leaves out of %j only the trimmed space that it repeats", async (script, content) => {
    const { ask } = await load({ template: templateOf("{{ m.content | trim }}"), script });
    expect((await ask(continuing("a\n\n"))).content).toBe(content);
  });

  test("keeps the first space of a SentencePiece token, unless it starts the message", async () => {
    const { files } = reference.tokenizers.find(({ name }) => name === "llama-style");
    const { ask, engine, say } = await load({ files: { "tokenizer.json": files["tokenizer.json"] } });
    say(await engine.tokenize("the</s>"));
    expect((await ask(continuing("in"))).content).toBe(" the");
    expect((await ask(continuing(""))).content).toBe("the");
  });

  test.each([
    ["", "<think>a</think>b", "a", "b"],
    ["x", "<think>a</think>b", "", "<think>a</think>b"],
    ["<think>\nx", " a</think>b", " a", "b"],
    ["<think>x</think>y", " b", "", " b"],
    ["The <think> tag", " opens it", "", " opens it"],
  ])("after the content %j is split at the right place", async (given, script, reasoning, content) => {
    const { ask } = await load({ family: "hermes", script });
    expect(await ask(continuing(given))).toMatchObject({ reasoning, content });
  });

  test.each([false, true])("has n choices, over HTTP and with inWorker %s", async (inWorker) => {
    const { engine } = await load({ inWorker, family: "hermes", script: " on</think> Yes" });
    const body = JSON.stringify({ ...continuing("", "Go"), add_generation_prompt: false, n: 2 });
    const response = await engine.fetch("http://localhost/v1/chat/completions", { method: "POST", body });
    const message = { reasoning_content: " on", content: " Yes" };
    expect((await response.json()).choices).toMatchObject([{ message }, { message }]);
  });
});

describe("with a schema", () => {
  test.each(['{"city": "<é ', '{"city":', '{"city": "a"}', " ", ""])(
    "a random model completes %j validly",
    async (given) => {
      const { create } = await load({ template: templateOf("{{ m.content | trim }}"), script: [299] });
      const { choices } = await create({ ...continuing(given), response_format, n: 5 });
      const isValid = new Ajv().compile(schema);
      for (const { message } of choices)
        expect(isValid(JSON.parse(given + message.content)), message.content).toBe(true);
    },
  );

  test("reasoning at the start of the content is no part of the JSON", async () => {
    const { ask } = await load({ family: "hermes", script: ': "a"}' });
    const reply = await ask({ ...continuing(`${think("Hm")}{"city"`), response_format });
    expect(reply.content).toBe(': "a"}');
  });

  test.each(["Sure", '{"town"', '{"city": 1', '{"city": "a"}}'])("%j is refused", async (given) => {
    const { create } = await load();
    await expect(create({ ...continuing(given), response_format, stream: true })).rejects.toEqual(
      failure("invalid-request", "cannot be continued", "response_format"),
    );
  });
});

describe("with tools", () => {
  test.each(Object.keys(FAMILIES))("%s may call them after the text, or be made to", async (family) => {
    const { reply, callCount } = FAMILIES[family];
    const script = family === "gptOss" ? `<|end|><|start|>assistant${reply}` : reply;
    const { ask, model } = await load({ family, script });
    for (const tool_choice of ["auto", "required"]) {
      const { content, calls } = await ask({ ...continuing("On it."), tools, tool_choice });
      const parsed = calls.map(([name, json]) => [name, JSON.parse(json)]);
      expect([content, parsed]).toEqual(["", CALLS.slice(0, callCount)]);
    }
    expect(model.refusals).toBe(0);
  });

  test.each([
    ["llama", "For example: ", '{"name": "clock", "parameters": {}}'],
    ["xml", "```\n", "<function=clock>\n</function>\n</tool_call>\n```"],
  ])("%s's example of a call stays text after %j", async (family, given, script) => {
    const { ask } = await load({ family, script });
    expect(await ask({ ...continuing(given), tools })).toMatchObject({ content: script, calls: [] });
  });
});

const call = { id: "1", type: "function", function: { name: "clock", arguments: "{}" } };
test.each([
  ["a question", { ...continuing("a"), messages: [question] }, `must be the assistant's.*"user"`],
  [
    "calls",
    { ...continuing("a"), messages: [question, { role: "assistant", content: "a", tool_calls: [call] }] },
    "has tool calls",
  ],
  ["reasoning for a model without it", continuing("", "Hm"), "does not reason"],
  ["a new reply too", { ...continuing("a"), add_generation_prompt: true }, "add_generation_prompt.*opposite"],
  ["neither", { messages: [question], add_generation_prompt: false }, "add_generation_prompt.*opposite"],
  [
    "a string",
    { ...continuing("a"), continue_final_message: "yes" },
    "continue_final_message.*true or false",
  ],
  ["a dropped message", continuing("Hi"), "template drops", ""],
  ["a rewritten message", continuing("a|b"), "template drops", "{{ m.content.split('|')[-1] }}"],
])("%s is refused", async (_, body, words, turn) => {
  const { create } = await load({ template: templateOf(turn) });
  await expect(create(body)).rejects.toEqual(failure("invalid-request", words));
});

test("false asks for a new message", async () => {
  const { create, prompt } = await load();
  await create({ ...continuing("a"), continue_final_message: false, add_generation_prompt: true });
  expect(await prompt()).toMatch(/\na<\/s><turn>assistant\n$/);
});
