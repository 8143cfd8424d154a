/** The engine's errors name the fields of the chat request. This gives them the names that the caller wrote. */
import { ShaderLMError } from "../../error.ts";

const CHAT_FIELD =
  /messages\[\d+\](?:\.content\[\d+\]|\.tool_calls\[\d+\](?:\.function)?)?|tools\[\d+\](?:\.function)?|response_format(?:\.json_schema)?|"(?:messages|reasoning_effort|function\.(?:name|arguments))"/g;

export class FieldNames {
  readonly #names = new Map([
    ['"messages"', '"input"'],
    ['"reasoning_effort"', '"reasoning.effort"'],
    ['"function.name"', '"name"'],
    ['"function.arguments"', '"arguments"'],
    ["response_format", "text.format"],
  ]);

  add(chatName: string, name: string): void {
    this.#names.set(chatName, name);
  }

  renameIn(error: unknown): unknown {
    if (!(error instanceof ShaderLMError) || error.code !== "invalid-request") return error;
    const message = error.message.replace(
      CHAT_FIELD,
      // The Responses API has the fields of these two objects one level up.
      (name) => this.#names.get(name.replace(/\.(function|json_schema)$/, "")) ?? name,
    );
    return new ShaderLMError(error.code, message, { cause: error });
  }
}
