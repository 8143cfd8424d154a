/** The option `chatTemplate`. A load without it never fetches this. */
import { ShaderLMError } from "../../error.ts";
import type { TextFiles } from "../../text/files.ts";
import { compileTemplate } from "../../text/jinja/index.ts";
import { readTemplates } from "../../text/load.ts";
import type { Task } from "../task.ts";

const refusal = (problem: string, options?: ErrorOptions) =>
  new ShaderLMError("invalid-option", `"chatTemplate" in the options ${problem}.`, options);

/** The model's files with the caller's template as chat_template.jinja, which wins over any other, for tools too. */
export function withTemplate(files: TextFiles, given: string): TextFiles {
  const source = checkTemplate(given);
  return {
    ...files,
    async readText(path) {
      if (path !== "chat_template.jinja") return files.readText(path);
      // The download cache stores the files that are read, and a later load without the option needs these.
      await readTemplates(files).catch((error) => {
        if (error.code !== "invalid-file") throw error;
      });
      return source;
    },
  };
}

/** A decoder that reranks does not chat, but may render its pairs with a template. */
export function checkTakesTemplate(
  { capabilities, description }: Task,
  { isEncoder }: { isEncoder: boolean },
) {
  if (capabilities.includes("chat") || (capabilities.includes("rerank") && !isEncoder)) return;
  throw refusal(`has no use: this is ${description}, which does not chat`);
}

/** Returns the text as a template's own file is read. */
function checkTemplate(given: string): string {
  const source = given.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
  if (!source.trim()) throw refusal("is empty. Leave it out to use the model's own");
  try {
    compileTemplate(source);
  } catch (cause) {
    throw refusal(`cannot be used: ${(cause as Error).message}`, { cause });
  }
  if (!/\{[{%]/.test(source))
    throw refusal("has no Jinja tag. Give a template's text, not its name or its path");
  return source;
}
