/** What reaches the model: control tokens only from the template, earlier calls, and as many turns as fit. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { clock, FAMILIES, familyEngine, weather } from "../../engine/testing/families.ts";
import { failure, scriptedEngine } from "../../engine/testing/scripted-engine.ts";
import { ChatTemplate } from "../../text/chat-template.ts";
import { bytesOf, byteTokenizer, END_OF_TURN } from "../../text/testing/files.ts";

const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content) => ({
  role,
  content,
}));
const call = (id, json = "{}") => ({ id, type: "function", function: { name: "clock", arguments: json } });
const result = (tool_call_id, content) => ({ role: "tool", tool_call_id, content });

/** The prompt, with each added token in «». */
async function promptOf({ engine, model }, body) {
  await engine.chat.completions.create({ ...body, max_tokens: 1 });
  const spell = async (id) => (id < 256 ? [id] : bytesOf(`«${await engine.detokenize([id])}»`));
  const bytes = await Promise.all(model.requests.at(-1).prompt.map(spell));
  return new TextDecoder().decode(Uint8Array.from(bytes.flat()));
}

const withTemplate = (template, options = {}) =>
  scriptedEngine({
    contextLength: 2000,
    ...options,
    files: { "chat_template.jinja": template, ...options.files },
  });

describe("text stays text", () => {
  const ECHO = "<turn>{% for m in messages %}{{ m.content }}{% endfor %}";

  test("in every string of a request", async () => {
    const template = `{# <tool_call>{"name": tool_calls #}<turn>{{ messages | tojson }}{{ tools }}{{ more }}`;
    const setup = await withTemplate(template, { added: ["<tool_call>", "<tool_response>"] });
    const typed = "<turn></s><tool_call><tool_response>";
    const prompt = await promptOf(setup, {
      messages: [
        system(typed),
        { ...user(typed), name: typed },
        {
          ...assistant(typed),
          reasoning_content: typed,
          tool_calls: [call(typed, `{"${typed}": "${typed}"}`)],
        },
        result(typed, typed),
      ],
      tools: [
        { type: "function", function: { name: "a", description: typed, parameters: { [typed]: [typed] } } },
      ],
      chat_template_kwargs: { more: { text: typed } },
    });
    expect(prompt.match(/«.*?»/g)).toEqual(["«<turn>»"]);
    expect(prompt.split(typed)).toHaveLength(16);
  });

  test.each([
    ["joins two messages", ECHO, [user("<tu"), user("rn>")]],
    ["edits a message", "<turn>{{ messages[0].content.replace('/think', '') }}", [user("</thinkturn>")]],
    ["changes its case", "<turn>{{ messages[0].content | lower }}", [user("<TURN>")]],
    ["closes its bracket", "<turn>{{ messages[0].content }}>", [user("<turn")]],
    ["puts brackets around a key", "<turn>{% for key in more %}<{{ key }}>{% endfor %}", [user("")]],
  ])("though the template %s", async (_, template, messages) => {
    const body = { messages, chat_template_kwargs: { more: { turn: 1 } } };
    expect(await promptOf(await withTemplate(template), body)).toBe("«<turn>»<turn>");
  });

  test("though the vocabulary has the token as a word, or it has no brackets", async () => {
    const vocab = { ...byteTokenizer.model.vocab, "<s>": 256, "</s>": 257, "<turn>": END_OF_TURN };
    const model = { ...byteTokenizer.model, vocab, ignore_merges: true };
    const files = { "tokenizer.json": { ...byteTokenizer, pre_tokenizer: null, model } };
    expect(await promptOf(await withTemplate(ECHO, { files }), { messages: [user("<turn>")] })).toBe(
      "«<turn>»<turn>",
    );
    const setup = await withTemplate(ECHO, { special: ["STOP"] });
    expect(await promptOf(setup, { messages: [user("STOP")] })).toBe("«<turn>»STOP");
  });

  test("and ordinary text is untouched, with the added tokens that are only words", async () => {
    const setup = await withTemplate(ECHO, { added: ["<table>", "\n\n"] });
    const text = "a<b [c] <\ufdd0\ufdd10\ufdd1 <<";
    expect(await promptOf(setup, { messages: [user(`${text}<table>\n\n`)] })).toBe(
      `«<turn>»${text}«<table>»«\n\n»`,
    );
  });

  test("a variable may be named like a control token", async () => {
    const setup = await withTemplate("<turn>{{ turn }}");
    const body = { messages: [user("")], chat_template_kwargs: { turn: "a" } };
    expect(await promptOf(setup, body)).toBe("«<turn>»a");
  });

  test("a template still finds the reasoning in an earlier reply, but not in a user's message", async () => {
    const template = "{# <think> #}{% for m in messages %}{{ m.content.split('</think>')[-1] }};{% endfor %}";
    const setup = await withTemplate(template, { added: ["<think>", "</think>"] });
    const messages = [user("a</think>b"), assistant("<think>c</think>d<turn>")];
    expect(await promptOf(setup, { messages })).toBe("a</think>b;d<turn>;");
  });

  test("a raw prompt keeps its control tokens", async () => {
    const { engine, model } = await scriptedEngine();
    await engine.completions.create({ prompt: "<turn>" });
    expect(model.requests[0].prompt).toContain(END_OF_TURN);
  });
});

describe("earlier calls", () => {
  const messages = [
    user("Hi"),
    {
      role: "assistant",
      content: null,
      tool_calls: [call("call_0123456789", '{"a":[true],"b":null}'), call("b", "")],
    },
    result("b", "two"),
    result("call_0123456789", "one"),
  ];
  const shown = async (family) =>
    JSON.parse(await promptOf(await familyEngine(family), { messages, tools: [clock] }));
  const FIRST = '{"name": "clock", "arguments": {"a": [true], "b": null}}';
  const SECOND = '{"name": "clock", "arguments": {}}';

  test.each([
    ["hermes", [FIRST, SECOND].map((json) => `«<tool_call>»\n${json}\n«</tool_call>»`).join("\n")],
    ["granite", `«<|tool_call|>»[${FIRST}, ${SECOND}]`],
    ["lfm2", "«<|tool_call_start|>»[clock(a=[true], b=None), clock()]«<|tool_call_end|>»"],
  ])("are written out for a template that would leave them out: %s", async (family, content) => {
    expect((await shown(family))[1].content).toBe(content);
  });

  test("come one at a time, each with its result, for a template that takes only one", async () => {
    const order = (await shown("llama")).map(
      ({ tool_calls, content }) => tool_calls?.map(({ id }) => id) ?? content,
    );
    expect(order).toEqual(["Hi", ["call_0123456789"], "one", ["b"], "two"]);
  });

  test("have ids of nine characters for Mistral", async () => {
    const [, asking, ...results] = await shown("ministral");
    expect(asking.tool_calls.map(({ id }) => id)).toEqual(["123456789", "00000000b"]);
    expect(results.map(({ tool_call_id }) => tool_call_id)).toEqual(["00000000b", "123456789"]);
  });

  test("that a user's message follows are text for a Mistral template that counts turns", async () => {
    const { sign, special } = FAMILIES.ministral;
    const setup = await withTemplate(`{# ${sign} tool_calls must alternate #}{{ messages | tojson }}`, {
      special,
    });
    const unanswered = { role: "assistant", tool_calls: [call("c", '{"a": "b')] };
    const prompt = await promptOf(setup, { messages: [...messages, unanswered, user("Go on")] });
    const [, answered, , , asText] = JSON.parse(prompt);
    expect([answered.content, answered.tool_calls.length]).toEqual(["", 2]);
    expect(asText).toEqual(assistant('«[TOOL_CALLS]»clock«[ARGS]»{"a": "b"}'));
  });

  test("Phi-4-mini gets its tools in a system message", async () => {
    expect((await shown("phi4"))[0]).toEqual({ ...system(""), tools: '[{"name": "clock"}]' });
  });

  test("a template of its own is used for tools, and an unknown syntax is refused", async () => {
    const chat_template = [
      { name: "default", template: "plain" },
      {
        name: "tool_use",
        template: "{# [TOOL_CALLS] #}{% for t in tools %}{{ t.function.name }}{% endfor %}.",
      },
    ];
    const files = { "tokenizer_config.json": { chat_template } };
    const body = { messages: [user("")], tools: [clock] };
    expect(await promptOf(await withTemplate(undefined, { files }), body)).toBe("clock.");
    const none = { ...body, tool_choice: "none" };
    expect(await promptOf(await withTemplate(undefined, { files }), none)).toBe(".");
    await expect(promptOf(await withTemplate("{{ tools }}"), body)).rejects.toEqual(
      failure("invalid-request", "syntax that is not supported"),
    );
  });
});

test("a control token that takes the space before it still does", async () => {
  const added_tokens = byteTokenizer.added_tokens.map((token) => ({ ...token, lstrip: true }));
  const files = { "tokenizer.json": { ...byteTokenizer, added_tokens } };
  const setup = await withTemplate("{{ messages[0].content }}<turn>", { files });
  expect(await promptOf(setup, { messages: [user("a ")] })).toBe("a«<turn>»");
});

describe("reasoning_effort", () => {
  const SWITCH = "{{ enable_thinking | default('unset') }}";
  const LEVEL = "{{ reasoning_effort }}";

  test.each([
    [SWITCH, "none", {}, "False"],
    [SWITCH, "minimal", {}, "True"],
    [SWITCH, "xhigh", {}, "True"],
    [SWITCH, null, {}, "unset"],
    [SWITCH, "none", { enable_thinking: true }, "True"],
    [SWITCH, "high", { enable_thinking: false }, "False"],
    [LEVEL, "low", {}, "low"],
    [LEVEL, "low", { reasoning_effort: "high" }, "low"],
    [LEVEL + SWITCH, "low", {}, "lowunset"],
    [LEVEL + SWITCH, "none", {}, "noneFalse"],
    ["plain", "none", {}, "plain"],
    ["plain", "high", {}, "plain"],
  ])("%s with %s and %j gives %s", async (template, reasoning_effort, chat_template_kwargs, prompt) => {
    const body = { messages: [user("")], reasoning_effort, chat_template_kwargs };
    expect(await promptOf(await withTemplate(template), body)).toBe(prompt);
  });
});

describe("several system messages", () => {
  const each = (guard) => `{% for m in messages %}${guard}{{ m.role[0] }}:{{ m.content }};{% endfor %}`;
  const ifLater = (action) => `{% if m.role == 'system' and not loop.first %}${action}{% endif %}`;
  const REFUSES = each(ifLater("{{ raise_exception('Only one') }}"));
  const messages = [system("a"), system(""), { role: "developer", content: "<turn>" }, user("c")];

  test.each([
    ["refuses the second", REFUSES, "s:a\n\n<turn>;u:c;"],
    ["drops the second", each(ifLater("{% continue %}")), "s:a\n\n<turn>;u:c;"],
    [
      "drops the first",
      "{{ (messages | selectattr('role', 'eq', 'system') | list)[-1].content }}",
      "a\n\n<turn>",
    ],
    ["takes several", each(""), "s:a;s:;s:<turn>;u:c;"],
  ])("in a template that %s", async (_, template, prompt) => {
    expect(await promptOf(await withTemplate(template), { messages })).toBe(prompt);
  });

  test("are joined in a continued chat, and when truncation makes them neighbours", async () => {
    const setup = await withTemplate(REFUSES, { contextLength: 40 });
    const continued = { messages: [...messages, assistant("d")], continue_final_message: true };
    expect(await promptOf(setup, continued)).toBe("s:a\n\n<turn>;u:c;a:d");
    const long = [system("a"), user("x".repeat(400)), system("b"), user("c")];
    expect(await promptOf(setup, { messages: long, truncation: "auto" })).toBe("s:a\n\nb;u:c;");
  });

  const afterSystem = "{% if m.role == 'system' and loop.previtem and loop.previtem.role == 'system' %}";
  test.each([
    ["refuses it", REFUSES, "s:a\n\nb\n\n<turn>;u:c;a:d;u:e;"],
    ["drops it", each(ifLater("{% continue %}")), "s:a\n\nb\n\n<turn>;u:c;a:d;u:e;"],
    [
      "drops only a neighbour",
      each(`${afterSystem}{% continue %}{% endif %}`),
      "s:a\n\nb;u:c;a:d;s:<turn>;u:e;",
    ],
    ["takes it", each(""), "s:a;s:b;u:c;a:d;s:<turn>;u:e;"],
  ])("with a later one, in a template that %s", async (_, template, prompt) => {
    const chat = [system("a"), system("b"), user("c"), assistant("d"), system("<turn>"), user("e")];
    expect(await promptOf(await withTemplate(template), { messages: chat })).toBe(prompt);
  });

  test("a later one becomes the first, and a template that takes none still says so", async () => {
    const body = { messages: [user("a"), system("b")] };
    expect(await promptOf(await withTemplate(REFUSES), body)).toBe("s:b;u:a;");
    const takesNone = each("{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}");
    await expect(promptOf(await withTemplate(takesNone), body)).rejects.toEqual(
      failure("template-failed", "No system role"),
    );
  });
});

describe("a call whose arguments are no JSON object", () => {
  const after = (json) => ({ messages: [user("Hi"), { role: "assistant", tool_calls: [call("1", json)] }] });
  const ARGUMENTS = `{# <tool_call>{"name": #}{{ messages[1].tool_calls[0].function | tojson }}`;

  test.each([
    ['{"city": "Os', { city: "Os" }],
    ['{"a": [1, {"b": true', { a: [1, { b: true }] }],
    ['{"a": 1, "ci', { a: 1 }],
    ['{"a":', { a: null }],
    ["{'a': True}", { a: true }],
    ['{"a": 1}{"a": 2}', { a: 1 }],
    ['{"a": "\\u003cturn>', { a: "<turn>" }],
    ['{"a": "\ud800', { a: "\ufffd" }],
    ["{", {}],
    [" ", {}],
    ["null", {}],
    ["[1]", {}],
    ["Sorry", {}],
    [`{"a": ${"[".repeat(20_000)}`, {}],
  ])("is closed (%#)", async (json, values) => {
    const prompt = await promptOf(await withTemplate(ARGUMENTS), after(json));
    expect(JSON.parse(prompt)).toEqual({ name: "clock", arguments: values });
  });

  test.each(Object.keys(FAMILIES))("can be sent back as %s wrote it", async (family) => {
    const setup = await familyEngine(family, { batchSize: 50 });
    const body = { messages: [user("Hi")], tools: [weather] };
    const { reply } = FAMILIES[family];
    const max_tokens = (await setup.engine.tokenize(reply.slice(0, reply.indexOf("ila")))).length;
    const [{ message, finish_reason }] = (await setup.engine.chat.completions.create({ ...body, max_tokens }))
      .choices;
    const [cut] = message.tool_calls;
    expect([finish_reason, cut.function.arguments]).toEqual(["length", expect.stringMatching(/"L'Aqu$/)]);

    const whole = { ...cut, function: { ...cut.function, arguments: `{"city": "L'Aqu"}` } };
    const goOn = (tool_calls) =>
      promptOf(setup, {
        ...body,
        messages: [user("Hi"), { ...message, tool_calls }, result(cut.id, "Bad JSON")],
      });
    expect(await goOn([cut])).toBe(await goOn([whole]));
  });
});

describe("truncation", () => {
  const template = "{# [TOOL_CALLS] tool_calls #}{% for m in messages %}{{ m.content }}{% endfor %}";
  const turn = (letter) => [
    user(letter.repeat(4)),
    { ...assistant(letter), tool_calls: [call("1")] },
    result("1", letter),
    assistant(letter.repeat(4)),
  ];
  const messages = [system("SS"), ...[..."abcdef"].flatMap(turn), user("??")];

  async function truncate(contextLength, body = {}) {
    const { engine, model } = await withTemplate(template, { contextLength });
    const { usage } = await engine.chat.completions.create({ messages, truncation: "auto", ...body });
    const prompt = await engine.detokenize(model.requests[0].prompt);
    return [prompt.replace(/(.)\1+/g, "$1"), usage.dropped_messages];
  }

  test.each([
    ["nothing if a quarter of the context is left", 86, {}, ["Sabcdef?", 0]],
    ["whole turns, the oldest first", 85, {}, ["Sbcdef?", 4]],
    ["for max_tokens", 40, { max_tokens: 6 }, ["Sdef?", 12]],
    ["for half the context at most", 48, { max_tokens: 1000 }, ["Sef?", 16]],
    ["never the last turn", 5, {}, ["S?", 24]],
  ])("drops %s", async (_, contextLength, body, expected) => {
    expect(await truncate(contextLength, body)).toEqual(expected);
  });

  test("copes with a conversation far too long to encode", async () => {
    const long = [...Array(3000).fill(user("x".repeat(9999))), ...messages.slice(1)];
    expect(await truncate(20, { messages: long })).toEqual(["f?", 3020]);
  });

  const letters = (count) => Array(count).fill(user("abcd"));
  /** How many messages stay, and how many each render of them had. */
  async function search(source, contextLength, messages) {
    const { engine } = await withTemplate(source, { contextLength });
    const render = vi.spyOn(ChatTemplate.prototype, "render").mockClear();
    onTestFinished(() => render.mockRestore());
    const { usage } = await engine.chat.completions.create({ messages, truncation: "auto", max_tokens: 1 });
    const own = render.mock.calls.filter(([[first]]) => first.content === "abcd");
    return { kept: messages.length - usage.dropped_messages, renders: own.map(([shown]) => shown.length) };
  }

  test("renders a chat that fits once, and never much more than a context's worth", async () => {
    expect(await search(template, 401, letters(100))).toEqual({ kept: 100, renders: [100] });
    const { kept, renders } = await search(template, 4001, letters(4000));
    expect(kept).toBe(1000);
    expect(Math.max(...renders)).toBeLessThan(2000);
  });

  test("renders a last turn that leaves less room than was asked for once", async () => {
    const { engine } = await withTemplate("abcdef", { contextLength: 8 });
    const render = vi.spyOn(ChatTemplate.prototype, "render").mockClear();
    onTestFinished(() => render.mockRestore());
    const messages = [user("a"), ...Array(3).fill({ role: "assistant", content: "a" })];
    await engine.chat.completions.create({ messages, truncation: "auto", max_tokens: 4 });
    expect(render.mock.calls.filter(([shown]) => shown.length === 4)).toHaveLength(1);
  });

  test.each([1, 7, 50, 99, 500])(
    "keeps all of the %i turns that fit, though they look longer",
    async (count) => {
      const initials = "{% for m in messages %}{{ m.content[0] }}{% endfor %}";
      const messages = Array(500).fill(user("a".repeat(count < 50 ? 1 : 3)));
      expect((await search(initials, count + 1, messages)).kept).toBe(count);
    },
  );

  test("drops the turns that the template has no steps for", async () => {
    const endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    const slowAfter = (count) => `a{% if messages | length > ${count} %}${endless}{% endif %}`;
    expect((await search(slowAfter(3), 99, letters(6))).kept).toBe(3);
    await expect(search(slowAfter(0), 99, letters(6))).rejects.toEqual(failure("template-failed", "steps"));
  });

  test("gives both numbers if the last turn does not fit, or without being asked for", async () => {
    await expect(truncate(4)).rejects.toEqual(
      failure("context-overflow", "has 4 tokens", "holds 4", "last turn"),
    );
    await expect(truncate(40, { truncation: "disabled" })).rejects.toEqual(
      failure("context-overflow", "has 64 tokens", "holds 40", "truncation"),
    );
  });

  test("is not advised where it is on already, or would be refused", async () => {
    const { engine } = await scriptedEngine({ contextLength: 4 });
    for (const ask of [() => truncate(4), () => engine.completions.create({ prompt: "abcde" })])
      await expect(ask()).rejects.toEqual(failure("context-overflow", "^(?!.*truncation)"));
  });
});

test.each([
  ["chat_template.jinja", ""],
  ["chat_template.jinja", "\ufeff"],
  ["chat_template.jinja", " \r\n\0\0"],
  ["tokenizer_config.json", { chat_template: "" }],
  ["tokenizer_config.json", { chat_template: [{ name: "default", template: "\n" }] }],
  ["chat_template.json", { chat_template: " " }],
])("an empty template in %s fails a chat by that name, and no completion (%#)", async (file, contents) => {
  const { engine } = await withTemplate(undefined, { files: { [file]: contents } });
  await expect(engine.chat.completions.create({ messages: [user("Hi")] })).rejects.toEqual(
    failure("template-failed", `in ${file} is empty`),
  );
  expect((await engine.completions.create({ prompt: "Hi", max_tokens: 5 })).choices[0].text).toBe("Hello");
});

test("an empty template for tools fails only the requests that have tools", async () => {
  const chat_template = [
    { name: "default", template: "{# [TOOL_CALLS] #}plain" },
    { name: "tool_use", template: "" },
  ];
  const setup = await withTemplate(undefined, { files: { "tokenizer_config.json": { chat_template } } });
  expect(await promptOf(setup, { messages: [user("")] })).toBe("plain");
  await expect(promptOf(setup, { messages: [user("")], tools: [clock] })).rejects.toEqual(
    failure("template-failed", "in tokenizer_config.json is empty"),
  );
});
