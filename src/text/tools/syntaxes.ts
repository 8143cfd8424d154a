/** How each family calls tools. A model's chat template identifies the syntax that it was trained on. */
import type { Json } from "../../fields.ts";
import type { Message } from "../chat-template.ts";
import { findSyntaxName, type SyntaxName } from "./detect.ts";
import { type CallForm, gemma, harmony, jsonObject, ministral, python, spacedJson, xml } from "./forms.ts";

export interface ToolDefinition {
  type: "function";
  function: { name: string; description?: string; parameters?: Json; strict?: boolean };
}

/** What a template is given. */
export interface Conversation {
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
}

/** Calls come in blocks: an opening, one call or a list of them, and perhaps a closing. */
export interface CallSyntax {
  /** The opening markers: all are parsed, and the first is written. With "", a call can only be the whole reply. */
  opens: readonly [string, ...string[]];
  close?: string;
  form: CallForm;
  /** Inside the opening and the closing, and between blocks. */
  padding?: string;
  /** A message has one block, `[call, call]`, or only ever one call. Otherwise each call has a block. */
  calls?: "list" | "single";
  /** The model waits for the results after this token, which its configuration may not list. */
  endToken?: string;
  /** Gives the template what it needs and OpenAI's protocol does not promise. */
  adapt?(conversation: Conversation): Conversation;
}

const SYNTAXES: Record<SyntaxName, CallSyntax> = {
  // gpt-oss
  harmony: {
    opens: ["<|channel|>commentary to=functions."],
    form: harmony,
    calls: "single",
    endToken: "<|call|>",
    adapt: ({ messages, tools }) => ({
      // gpt-oss's template refuses a call that has both content and reasoning, and a tool with no description.
      messages: messages.map((message) =>
        message.tool_calls && message.reasoning_content ? { ...message, content: "" } : message,
      ),
      tools: tools.map((tool) => ({ ...tool, function: { description: "", ...tool.function } })),
    }),
  },
  // Gemma 4
  gemma4: {
    opens: ["<|tool_call>"],
    close: "<tool_call|>",
    form: gemma,
    endToken: "<|tool_response>",
  },
  // Qwen3.5 and Qwen3-Coder
  xml: { opens: ["<tool_call>"], close: "</tool_call>", form: xml, padding: "\n" },
  // Qwen2.5, Qwen3, SmolLM3, Granite 4, and others that follow Hermes
  hermes: {
    opens: ["<tool_call>"],
    close: "</tool_call>",
    form: jsonObject("arguments"),
    padding: "\n",
  },
  // LFM2
  lfm2: {
    opens: ["<|tool_call_start|>"],
    close: "<|tool_call_end|>",
    form: python,
    calls: "list",
  },
  // Ministral 3, and Mistral from Small 3.2 on
  ministral: { opens: ["[TOOL_CALLS]"], form: ministral, adapt: withShortIds },
  // Earlier Mistral and Mixtral
  mistral: {
    opens: ["[TOOL_CALLS]"],
    form: jsonObject("arguments"),
    calls: "list",
    adapt: withShortIds,
  },
  // Phi-4-mini
  phi4: {
    opens: ["<|tool_call|>", "functools"],
    close: "<|/tool_call|>",
    form: jsonObject("arguments"),
    calls: "list",
    adapt: withToolsInSystemMessage,
  },
  // Granite 3. The small ones spell the opening out, without its bars.
  granite3: {
    opens: ["<|tool_call|>", "<tool_call>"],
    form: jsonObject("arguments"),
    calls: "list",
  },
  // Llama 3.1 to 3.3
  llama3: {
    opens: ["", "<|python_tag|>"],
    form: jsonObject("parameters"),
    calls: "single",
    endToken: "<|eom_id|>",
  },
};

export function findSyntax(templateSource: string): CallSyntax | undefined {
  const name = findSyntaxName(templateSource);
  return name && SYNTAXES[name];
}

/** Mistral's templates take only ids of nine letters or digits. */
function withShortIds({ messages, tools }: Conversation): Conversation {
  const shorten = (id: string) =>
    id
      .replace(/[^a-z\d]/gi, "")
      .slice(-9)
      .padStart(9, "0");
  return {
    tools,
    messages: messages.map(({ tool_calls, tool_call_id, ...message }) => ({
      ...message,
      ...(tool_calls && { tool_calls: tool_calls.map((call) => ({ ...call, id: shorten(call.id) })) }),
      ...(tool_call_id && { tool_call_id: shorten(tool_call_id) }),
    })),
  };
}

function withToolsInSystemMessage({ messages, tools }: Conversation): Conversation {
  if (tools.length === 0) return { messages, tools };
  const [first, ...rest] = messages;
  const hasSystem = first?.role === "system";
  const system = {
    role: "system" as const,
    content: hasSystem ? first.content : "",
    tools: spacedJson(tools.map((tool) => tool.function)),
  };
  return { messages: [system, ...(hasSystem ? rest : messages)], tools };
}
