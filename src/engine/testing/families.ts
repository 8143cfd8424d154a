/** For each family: a template that gives it away, its control tokens, and two calls as it writes them. */
import { scriptedEngine } from "./scripted-engine.ts";

export const weather = {
  type: "function",
  function: {
    name: "weather",
    parameters: {
      type: "object",
      properties: {
        city: { type: "string", maxLength: 12 },
        days: { type: "array", items: { type: "integer", minimum: 0, maximum: 9 }, maxItems: 2 },
        metric: { type: "boolean" },
      },
      required: ["city"],
      additionalProperties: false,
    },
  },
};
export const clock = { type: "function", function: { name: "clock" } };

/** What the replies below mean. */
export const CALLS = [
  ["weather", { city: "L'Aquila é", days: [1, 2], metric: true }],
  ["clock", {}],
];

const JSON_ARGUMENTS = `{"city": "L'Aquila é", "days": [1, 2], "metric": true}`;
const FIRST = `{"name": "weather", "arguments": ${JSON_ARGUMENTS}}`;
const SECOND = `{"name": "clock", "arguments": {}}`;

export const FAMILIES = {
  hermes: {
    sign: `<tool_call>{"name": …}</tool_call><think>`,
    added: ["<tool_call>", "</tool_call>", "<think>", "</think>"],
    reply: `<tool_call>\n${FIRST}\n</tool_call>\n<tool_call>\n${SECOND}\n</tool_call>`,
  },
  xml: {
    sign: "<tool_call><function=…><parameter=…>",
    added: ["<tool_call>", "</tool_call>"],
    reply:
      "<tool_call>\n<function=weather>\n<parameter=city>\nL'Aquila é\n</parameter>\n<parameter=days>\n[1, 2]\n" +
      "</parameter>\n<parameter=metric>\ntrue\n</parameter>\n</function>\n</tool_call>\n" +
      "<tool_call>\n<function=clock>\n</function>\n</tool_call>",
  },
  granite: { sign: "<|tool_call|>", special: ["<|tool_call|>"], reply: `<tool_call>[${FIRST}, ${SECOND}]` },
  llama: {
    sign: "<|start_header_id|>ipython",
    special: ["<|python_tag|>", "<|eom_id|>"],
    reply: `<|python_tag|>{"name": "weather", "parameters": ${JSON_ARGUMENTS}}<|eom_id|>`,
    callCount: 1,
  },
  mistral: { sign: "[TOOL_CALLS]", special: ["[TOOL_CALLS]"], reply: `[TOOL_CALLS] [${FIRST}, ${SECOND}]` },
  ministral: {
    sign: "[TOOL_CALLS][ARGS]",
    special: ["[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"],
    reply: `[TOOL_CALLS]weather[ARGS]${JSON_ARGUMENTS}[TOOL_CALLS]clock[ARGS]{}`,
  },
  lfm2: {
    sign: "List of tools: ",
    special: ["<|tool_call_start|>", "<|tool_call_end|>"],
    reply: `<|tool_call_start|>[weather(city="L'Aquila é", days=[1, 2], metric=True), clock()]<|tool_call_end|>`,
  },
  gemma4: {
    sign: "<|tool_call><|channel>",
    special: ["<|tool_call>", "<tool_call|>", '<|"|>', "<|tool_response>", "<|channel>", "<channel|>"],
    reply:
      `<|tool_call>call:weather{city:<|"|>L'Aquila é<|"|>,days:[1,2],metric:true}<tool_call|>` +
      "<|tool_call>call:clock{}<tool_call|><|tool_response>",
  },
  gptOss: {
    sign: "<|channel|>commentary <|channel|>analysis<|message|>",
    special: ["<|channel|>", "<|message|>", "<|constrain|>", "<|call|>", "<|start|>", "<|end|>"],
    reply: `<|channel|>commentary to=functions.weather <|constrain|>json<|message|>${JSON_ARGUMENTS}<|call|>`,
    callCount: 1,
  },
  phi4: {
    sign: "<|/tool|>",
    special: ["<|tool_call|>", "<|/tool_call|>"],
    reply: `<|tool_call|>[${FIRST}, ${SECOND}]<|/tool_call|>`,
  },
};

/** Its prompt is its messages, as JSON. `ending` is the template's last text. */
export function familyEngine(name, { ending = "", ...options } = {}) {
  const { sign, special, added, reply } = FAMILIES[name];
  const files = { "chat_template.jinja": `{# ${sign} #}{{ messages | tojson }}${ending}` };
  return scriptedEngine({ files, special, added, script: reply, contextLength: 2000, ...options });
}
