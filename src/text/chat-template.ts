/** Renders a conversation as a prompt, with the model's own Jinja template, as transformers does. */
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";
import { compileTemplate, type Render } from "./jinja/index.ts";

export interface EarlierCall {
  id: string;
  type: "function";
  function: {
    name: string;
    /** An object, unlike OpenAI's. */
    arguments: Json;
    /** The text of arguments that are no JSON object. `mendCalls` replaces it before a template sees it. */
    brokenArguments?: string;
  };
}

/** A message as transformers hands it to a template. */
export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  name?: string;
  reasoning_content?: string;
  tool_calls?: EarlierCall[];
  tool_call_id?: string;
}

export type ContentPart = { type: "text"; text: string } | { type: "image" };

type ShownMessage = Omit<Message, "role" | "content"> & {
  role: string;
  content: string | ContentPart[];
};

export class ChatTemplate {
  readonly source: string;
  /** Some templates of vision models loop over every content, and would show nothing of a string. */
  readonly #takesOnlyParts: boolean;
  readonly #specialTokens: Readonly<Record<string, string>>;
  /** Compiled on first use: a model whose template is broken still completes raw text. */
  #render: Render | undefined;

  /** `specialTokens` maps names such as `bos_token` to their text. */
  constructor(source: string, specialTokens: Readonly<Record<string, string>>) {
    this.source = source;
    this.#takesOnlyParts =
      /for \w+ in message\W+content\W*%}/.test(source) &&
      !/ is (not )?(string|iterable|sequence)/.test(source);
    this.#specialTokens = specialTokens;
  }

  /** Ends with the opening of the assistant's turn. `variables` are the template's own switches. */
  render(messages: readonly ShownMessage[], variables: Readonly<Json> = {}): string {
    try {
      this.#render ??= compileTemplate(this.source);
      return renderAnyTools(this.#render, {
        ...this.#specialTokens,
        tools: null,
        documents: null,
        add_generation_prompt: true,
        ...variables,
        messages: messages.map((message) => {
          const { content: text, reasoning_content: thinking } = message;
          const content = this.#takesOnlyParts && typeof text === "string" ? [{ type: "text", text }] : text;
          // As in transformers: some templates read a message's reasoning under this older name.
          return { ...(thinking !== undefined && { thinking }), ...message, content };
        }),
      });
    } catch (cause) {
      const reason = cause instanceof Error ? cause.message : cause;
      throw new ShaderLMError("template-failed", `The model's chat template failed: ${reason}`, { cause });
    }
  }
}

/** OpenAI's API lets a tool leave out its description and parameters. A template that fails on that gets empty ones. */
function renderAnyTools(render: Render, variables: Json): string {
  try {
    return render(variables);
  } catch (error) {
    const tools: { function?: Json }[] = Array.isArray(variables.tools) ? variables.tools : [];
    if (!tools.some(({ function: given }) => given && !("description" in given && "parameters" in given)))
      throw error;
    const filledIn = tools.map((tool) => {
      const { description = "", parameters = { type: "object", properties: {} } } = tool.function ?? {};
      return { ...tool, function: { ...tool.function, description, parameters } };
    });
    return render({ ...variables, tools: filledIn });
  }
}
