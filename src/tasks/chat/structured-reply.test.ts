/** Tool calls, JSON replies and reasoning, from a scripted model's tokens to OpenAI's messages. */
import Ajv from "ajv";
import { describe, expect, test } from "vitest";
import { CALLS, clock, FAMILIES, familyEngine, weather } from "../../engine/testing/families.ts";
import { askBothWays, collect, failure, scriptedEngine } from "../../engine/testing/scripted-engine.ts";
import { bytesOf, EOS } from "../../text/testing/files.ts";

const messages = [{ role: "user", content: "Hi" }];
const tools = [weather, clock];
const strictTools = [{ ...weather, function: { ...weather.function, strict: true } }, clock];
const schema = weather.function.parameters;
const response_format = { type: "json_schema", json_schema: { name: "city", schema } };
const isWeather = new Ajv().compile(schema);
const parsed = (calls) => calls.map(([name, json]) => [name, JSON.parse(json)]);

async function ask(family, script, body = {}, options = {}) {
  const { engine, model } = await familyEngine(family, { script, ...options });
  return { ...(await askBothWays(engine, { messages, ...body })), model };
}

describe.each(Object.keys(FAMILIES))("%s", (family) => {
  const { reply, callCount } = FAMILIES[family];

  test.each([
    ["unforced", { tools }],
    ["strict", { tools: strictTools }],
    ["required", { tools, tool_choice: "required" }],
  ])("its calls are read, and pass the grammar: %s", async (_, body) => {
    const { content, calls, finish_reason, model } = await ask(family, reply, body);
    expect([content, parsed(calls), finish_reason]).toEqual(["", CALLS.slice(0, callCount), "tool_calls"]);
    expect(model.refusals).toBe(0);
  });

  test("a model that would rather talk is made to call the named tool, with valid arguments", async () => {
    const { engine } = await familyEngine(family, { script: [299], batchSize: 50, ending: "</think>" });
    const tool_choice = { type: "function", function: { name: "weather" } };
    const body = { messages, tools, tool_choice, n: 10 };
    const { choices } = await engine.chat.completions.create(body);
    // Some of a random model's replies think for ever.
    const finished = choices.filter((choice) => choice.finish_reason !== "length");
    expect(finished.length).toBeGreaterThan(3);
    for (const { message, finish_reason } of finished) {
      const [{ function: call }, ...others] = message.tool_calls;
      expect([call.name, others, finish_reason, message.content]).toEqual(["weather", [], "tool_calls", ""]);
      expect(isWeather(JSON.parse(call.arguments)), call.arguments).toBe(true);
    }
  });

  test("a call that is cut off anywhere ends with length, and never holds more than was written", async () => {
    const { engine } = await familyEngine(family, { batchSize: 7 });
    const whole = await engine.chat.completions.create({ messages, tools });
    const wanted = whole.choices[0].message.tool_calls[0].function.arguments;
    for (let max_tokens = 1; max_tokens < whole.usage.completion_tokens; max_tokens += 5) {
      const [{ message, finish_reason }] = (
        await engine.chat.completions.create({ messages, tools, max_tokens })
      ).choices;
      const json = message.tool_calls?.[0].function.arguments ?? "";
      expect(finish_reason).toBe("length");
      if (json !== wanted) expect(() => JSON.parse(json)).toThrow();
    }
  });

  test('with "none", there is no call', async () => {
    const { engine } = await familyEngine(family);
    const body = { messages, tools, tool_choice: "none", max_tokens: 80 };
    const [{ message }] = (await engine.chat.completions.create(body)).choices;
    expect(message.tool_calls).toBeUndefined();
    expect(message.content).not.toContain("<tool_call>");
  });
});

describe("calls as models really write them", () => {
  const hermes = (json) => `<tool_call>\n${json}\n</tool_call>`;
  const xml = (value) =>
    `<tool_call><function=weather><parameter=city>${value}</parameter></function></tool_call>`;

  test.each([
    [
      "hermes",
      `Sure.\n\n${hermes('{"arguments": {"city": "a"}, "name": "weather"}')}\n`,
      "Sure.",
      { city: "a" },
    ],
    ["hermes", hermes(String.raw`{"name": "weather", "arguments": "{\"city\": \"a\"}"}`), "", { city: "a" }],
    ["hermes", hermes(`{'name': 'weather', 'arguments': {'a': None, 'b': [1,],}}`), "", { a: null, b: [1] }],
    [
      "hermes",
      hermes(String.raw`{"name":"weather","arguments":{"a":"}\"\u00e9\\","b":-1.5e3}}`),
      "",
      { a: '}"é\\', b: -1500 },
    ],
    ["hermes", '<tool_call>{"name": "weather"}', "", {}],
    ["xml", xml("\n123\n"), "", { city: "123" }],
    ["xml", xml('\n a\n"b"\n\n'), "", { city: ' a\n"b"\n' }],
    ["xml", xml("True").replace("city", "metric"), "", { metric: true }],
    [
      "lfm2",
      String.raw`<|tool_call_start|>[weather(a='it\'s \d', b=(1, 2))]<|tool_call_end|>Wait.`,
      "Wait.",
      { a: "it's \\d", b: [1, 2] },
    ],
    [
      "gemma4",
      `<|tool_call>call:weather{a b:{c:<|"|>"x"\n\\<|"|>}}<tool_call|>`,
      "",
      { "a b": { c: '"x"\n\\' } },
    ],
    ["llama", ' {"type": "function", "name": "weather", "parameters": {}}', "", {}],
    ["mistral", '[TOOL_CALLS][{"name": "weather", "arguments": {}, "id": "abcdefghi"}]', "", {}],
    ["ministral", "[TOOL_CALLS]weather[CALL_ID]abcdefghi[ARGS]{}", "", {}],
    ["phi4", 'functools[{"name": "weather", "arguments": {}}]', "", {}],
    ["gptOss", " to=functions.weather<|channel|>commentary json<|message|>{}<|call|>", "", {}],
  ])("%s: %j", async (family, script, content, values) => {
    const reply = await ask(family, script, { tools });
    expect([reply.content, parsed(reply.calls)]).toEqual([content, [["weather", values]]]);
  });

  test.each([
    ["hermes", `a ${hermes('{"name": "unknown", "arguments": {}}')} b `],
    ["hermes", hermes("oops")],
    ["hermes", hermes('{"arguments": {"a": ?}, "name": "weather"}')],
    ["granite", "  Write <tool_call> or <tool_ca"],
    ["llama", '{"name": "Ada", "born": 1815}'],
    ["llama", "[1] is a footnote"],
    ["phi4", "import functools\n"],
  ])("what is no call stays content. %s: %j", async (family, script) => {
    expect(await ask(family, script, { tools })).toMatchObject({
      content: script,
      calls: [],
      finish_reason: "stop",
    });
  });

  test("arguments stream as they come, after the id and the name", async () => {
    const { engine } = await familyEngine("hermes", { inWorker: true });
    const chunks = await collect(await engine.chat.completions.create({ messages, tools, stream: true }));
    const [first, ...rest] = chunks.flatMap(({ choices }) => choices[0].delta.tool_calls ?? []);
    expect(first).toMatchObject({
      index: 0,
      id: expect.stringMatching(/^call_/),
      function: { name: "weather" },
    });
    expect(rest.filter(({ index }) => index === 0).length).toBeGreaterThan(8);
    expect(rest.filter(({ id }) => id && id !== first.id)).toMatchObject([{ index: 1, type: "function" }]);
  });

  test("parallel_tool_calls: false ends the reply after one", async () => {
    const reply = await ask("granite", FAMILIES.granite.reply, { tools, parallel_tool_calls: false });
    expect([reply.content, parsed(reply.calls), reply.finish_reason]).toEqual(["", [CALLS[0]], "tool_calls"]);
  });

  test("only a request that needs a constraint gets one", async () => {
    const free = await ask("hermes", "Hello", { tools });
    const strict = await ask("hermes", "Hello", { tools: strictTools });
    expect([free.content, strict.content]).toEqual(["Hello", "Hello"]);
    expect([free, strict].map(({ model }) => "allowed" in Object(model.requests[0].constraint))).toEqual([
      false,
      true,
    ]);
  });

  test.each(["granite", "llama"])(
    "a strict tool's arguments are held though %s opens a call with text",
    async (family) => {
      const script = FAMILIES[family].reply.replace("<|python_tag|>", "").replace('"city"', '"town"');
      const { engine } = await familyEngine(family, { script });
      const { choices } = await engine.chat.completions.create({
        messages,
        tools: strictTools,
        max_tokens: 60,
      });
      expect(choices[0].message.tool_calls[0].function.arguments).toMatch(/^{"city":/);
    },
  );
});

describe("reasoning", () => {
  const json = '{"city": "<think>"}';
  const THOUGHTS = [
    ["hermes", "<think>\nHm.\n</think>\n\n", ""],
    ["hermes", "Hm.\n</think>\n\n", "<think>\n"],
    ["ministral", "[THINK]Hm.[/THINK]", ""],
    ["gemma4", "<|channel>thought\nHm.\n<channel|>", ""],
    ["gptOss", "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant", ""],
  ];

  describe.each(THOUGHTS)("%s: %j", (family, thought, ending) => {
    const opening = thought + (family === "gptOss" ? "<|channel|>final<|message|>" : "");

    test("comes apart from the content, which alone has stop strings", async () => {
      const reply = await ask(family, `${opening}  yes. no`, { stop: "." }, { ending });
      expect(reply).toMatchObject({ reasoning: "Hm.", content: "  yes", finish_reason: "stop" });
    });

    test("may come before JSON and before a forced call", async () => {
      const { engine, model, say } = await familyEngine(family, { ending });
      say([...(await engine.tokenize(opening)), ...bytesOf(json), EOS]);
      expect(await askBothWays(engine, { messages, response_format })).toMatchObject({
        reasoning: "Hm.",
        content: json,
      });
      say(thought + FAMILIES[family].reply);
      const reply = await askBothWays(engine, { messages, tools, tool_choice: "required" });
      expect([reply.reasoning, parsed(reply.calls)[0], model.refusals]).toEqual(["Hm.", CALLS[0], 0]);
    });
  });

  test("that is cut off stays reasoning", async () => {
    const reply = await ask("hermes", "<think>abc</think>d", { max_tokens: 3 });
    expect(reply).toMatchObject({ reasoning: "ab", content: "", finish_reason: "length" });
  });

  test("does not end where the model only spells its closing", async () => {
    const { engine, say } = await familyEngine("hermes");
    const [open, close] = await engine.tokenize("<think></think>");
    say([open, ...bytesOf("a</think>b"), close, 99, EOS]);
    expect(await askBothWays(engine, { messages })).toMatchObject({ reasoning: "a</think>b", content: "c" });
  });

  test("is not looked for later in a reply, when it is switched off, or in a raw completion", async () => {
    const script = "<think>a</think>";
    expect((await ask("hermes", ` b${script}`)).content).toBe(` b${script}`);
    expect((await ask("hermes", script, {}, { ending: "<think></think>\n" })).content).toBe(script);
    const { engine } = await familyEngine("hermes", { script });
    expect((await engine.completions.create({ prompt: "a" })).choices[0].text).toBe(script);
  });
});

describe("response_format", () => {
  test("a model that favours spaces still finishes", async () => {
    const { engine } = await scriptedEngine({ script: bytesOf(" "), contextLength: 2000, batchSize: 50 });
    const [{ message, finish_reason }] = (await engine.chat.completions.create({ messages, response_format }))
      .choices;
    expect([finish_reason, isWeather(JSON.parse(message.content))]).toEqual(["stop", true]);
  });

  test("with tools, the reply is JSON or calls, and JSON may hold what opens a call", async () => {
    const body = { tools, response_format: { type: "json_object" } };
    expect((await ask("granite", FAMILIES.granite.reply, body)).calls).toHaveLength(2);
    const json = JSON.stringify({ a: "<tool_call>[{'name': 'clock'}]" });
    expect(await ask("granite", json, body)).toMatchObject({ content: json, calls: [] });
  });

  test.each([
    [
      "schema.oneOf\\[1\\] admits values",
      { type: "string", oneOf: [{ format: "uri" }, { pattern: "^s3://[a-z]{3}$" }] },
    ],
    ["schema", { allOf: Array(200_000).fill(true) }],
  ])("a schema that cannot be enforced is refused: %s", async (words, schema) => {
    const response_format = { type: "json_schema", json_schema: { schema } };
    await expect(ask("hermes", "{}", { response_format })).rejects.toEqual(failure("invalid-request", words));
  });

  test("an unsupported strict schema is refused by name, before a stream begins", async () => {
    const { engine } = await familyEngine("hermes");
    const bad = { type: "object", properties: { a: { unevaluatedItems: false } } };
    const create = (body) => engine.chat.completions.create({ messages, stream: true, ...body });
    await expect(
      create({ response_format: { type: "json_schema", json_schema: { schema: bad, strict: true } } }),
    ).rejects.toEqual(failure("invalid-request", "unevaluatedItems"));
    const tool = { type: "function", function: { name: "a", parameters: bad, strict: true } };
    await expect(create({ tools: [clock, tool], tool_choice: "required" })).rejects.toEqual(
      failure("invalid-request", "tools\\[1\\]"),
    );
  });
});
