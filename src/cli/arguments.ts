/** What `chat`, `serve` and `transcribe` share on the command line: the model, and how to load it. */

import { readFileSync } from "node:fs";
import { MAX_CONCURRENCY } from "../../kernels/resources.ts";
import type { EngineOptions } from "../engine/load-types.ts";
import { createEngine } from "../engine/node.ts";
import type { Engine } from "../engine/types.ts";
import { ShaderLMError } from "../error.ts";
import { oneOf } from "../fields.ts";
import type { ProgressBar } from "./terminal.ts";

export const MODEL_FLAGS = {
  adapter: { type: "string" },
  "chat-template": { type: "string" },
  quantization: { type: "string" },
  "context-length": { type: "string" },
  revision: { type: "string" },
  kernels: { type: "string" },
  vision: { type: "boolean" },
  "no-cache": { type: "boolean" },
  "no-speculation": { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

export const MODEL_USAGE = `  --adapter SOURCE       a PEFT LoRA adapter to apply: a Hub id, a URL or a folder
  --chat-template FILE   a Jinja template to use in place of the model's own
  --quantization NAME    auto (default), none, q8 or q4
  --context-length N     tokens of prompt and reply together
  --revision NAME        a branch, tag or commit on the Hub
  --kernels NAME         auto (default) or portable
  --vision               load the image encoder now, not at the first image
  --no-cache             neither read nor write the download cache
  --no-speculation       decode one token a step, and check no drafts

<model> is a Hub id, a URL or a folder, of a model or of an adapter that names its base.
For GGUF it is owner/name:Q4_K_M, or the URL or path of a .gguf file.
HF_TOKEN holds a token for the Hub, and HF_ENDPOINT names a mirror.`;

export const NO_MODEL = "Name a model, such as HuggingFaceTB/SmolLM2-135M-Instruct.";

export type ModelValues = Partial<
  Record<
    | "adapter"
    | "chat-template"
    | "quantization"
    | "context-length"
    | "revision"
    | "kernels"
    | "max-concurrency",
    string
  >
> & {
  vision?: boolean;
  "no-cache"?: boolean;
  "no-speculation"?: boolean;
};

export function hubFromEnvironment(): Pick<EngineOptions, "hubUrl" | "accessToken"> {
  return { hubUrl: process.env.HF_ENDPOINT || undefined, accessToken: process.env.HF_TOKEN || undefined };
}

export function usageError(message: string): ShaderLMError {
  return new ShaderLMError("invalid-option", message);
}

export function wholeNumber(
  flag: string,
  value: string | undefined,
  least = 1,
  most = 2 ** 31,
): number | undefined {
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
  throw usageError(`--${flag} takes a whole number from ${least} to ${most}, not "${value}".`);
}

export function engineOptions(values: ModelValues): EngineOptions {
  return {
    quantization: readQuantization(values.quantization),
    // createEngine checks it.
    kernels: values.kernels as EngineOptions["kernels"],
    contextLength: wholeNumber("context-length", values["context-length"], 2),
    maxConcurrency: wholeNumber("max-concurrency", values["max-concurrency"], 1, MAX_CONCURRENCY),
    adapter: values.adapter,
    chatTemplate: readTemplate(values["chat-template"]),
    revision: values.revision,
    vision: values.vision,
    cache: !values["no-cache"],
    speculation: !values["no-speculation"],
    ...hubFromEnvironment(),
  };
}

/** Checked here, since `serve` hands it to a model only after the ones before it have loaded. */
function readQuantization(value: string | undefined): EngineOptions["quantization"] {
  if (value === undefined || oneOf("auto", "none", "q8", "q4").accepts(value)) return value;
  throw usageError(`--quantization takes auto, none, q8 or q4, not "${value}".`);
}

function readTemplate(path: string | undefined): string | undefined {
  if (path === undefined) return undefined;
  // A tokenizer_config.json would compile as a template, and put all its JSON into every prompt.
  if (/\.json$/i.test(path))
    throw usageError(
      `--chat-template takes a file of Jinja, not JSON. Save the "chat_template" of ${path} as one.`,
    );
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw usageError(
      `--chat-template takes a UTF-8 file, and cannot read "${path}": ${(error as Error).message}`,
    );
  }
}

/** Checks the arguments now, and returns the function that loads the model behind a progress bar. */
export function modelLoader(
  positionals: string[],
  values: ModelValues,
  bar: ProgressBar,
): () => Promise<Engine> {
  const [model, extra] = positionals;
  if (model === undefined) throw usageError(NO_MODEL);
  if (extra !== undefined) throw usageError(`There is one model to name, but "${extra}" follows it.`);
  const options = { ...engineOptions(values), onProgress: bar.show, onWarning: bar.warn };
  return () => createEngine(model, options).finally(bar.clear);
}
