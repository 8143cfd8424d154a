/** A conversation to the text of a prompt, through the model's own Jinja template, as transformers renders it. */
import { Template } from "@huggingface/jinja";
import { ShaderLMError } from "../error.ts";
import { pythonBuiltins, redirectToPythonBuiltins } from "./python-builtins.ts";

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
  name?: string;
}

export class ChatTemplate {
  readonly #source: string;
  readonly #specialTokens: Readonly<Record<string, string>>;
  /** Parsed on first use: a model whose template is broken still completes raw text. */
  #template: Template | undefined;

  /** `specialTokens` maps names such as `bos_token` to their text. */
  constructor(source: string, specialTokens: Readonly<Record<string, string>>) {
    // Python's Jinja reads every kind of line end as "\n".
    this.#source = source.replace(/\r\n?/g, "\n");
    this.#specialTokens = specialTokens;
  }

  /** Ends with the opening of the assistant's turn. `variables` are the template's own switches. */
  render(messages: readonly Message[], variables: Readonly<Record<string, unknown>> = {}): string {
    try {
      if (!this.#template) {
        this.#template = new Template(this.#source);
        redirectToPythonBuiltins(this.#template.parsed);
      }
      return this.#template.render({
        ...this.#specialTokens,
        tools: null,
        documents: null,
        add_generation_prompt: true,
        ...variables,
        ...pythonBuiltins,
        messages,
      });
    } catch (cause) {
      const reason = cause instanceof Error ? cause.message : cause;
      throw new ShaderLMError("template-failed", `The model's chat template failed: ${reason}`, { cause });
    }
  }
}
