/** Finds a model's tokenizer, special tokens and chat template among its files, in transformers' order. */
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";
import { ChatTemplate } from "./chat-template.ts";
import { ControlTokens } from "./control-tokens.ts";
import type { TextFiles } from "./files.ts";
import { readTokenSettings } from "./token-settings.ts";
import { Tokenizer } from "./tokenizer.ts";

export interface ModelText {
  tokenizer: Tokenizer;
  /** Undefined for a base model. */
  chatTemplate: ChatTemplate | undefined;
  /** For requests with tools. Most models have one template for both. */
  toolTemplate: ChatTemplate | undefined;
  /** The file whose template is empty, if that is why one of the two is undefined. */
  emptyTemplateFile: string | undefined;
  controls: ControlTokens;
  /** The tokenizer's own end token. */
  eosId: number | undefined;
}

/** The sources of the chat templates. They need no tokenizer, whose file is large. */
export async function readTemplates(
  files: TextFiles,
): Promise<Record<"source" | "toolSource" | "emptyTemplateFile", string | undefined>> {
  const [config, templateFile] = await Promise.all([
    files.readJson("tokenizer_config.json"),
    files.readText("chat_template.jinja"),
  ]);
  let [file, given] = ["chat_template.jinja", templateFile];
  if (given === undefined) [file, given] = ["tokenizer_config.json", namedTemplate(config, "default")];
  if (templateFile === undefined && !unlessBlank(given)) {
    const older = namedTemplate(await files.readJson("chat_template.json"), "default");
    if (older !== undefined) [file, given] = ["chat_template.json", older];
  }
  const source = unlessBlank(given);
  const forTools = templateFile ?? namedTemplate(config, "tool_use") ?? source;
  const toolSource = unlessBlank(forTools);
  const emptyToolFile = forTools === toolSource ? undefined : "tokenizer_config.json";
  return { source, toolSource, emptyTemplateFile: given === source ? emptyToolFile : file };
}

/** Throws if a template is missing because its file is empty, which is damage and does not mean a base model. */
export function refuseEmptyTemplate({ emptyTemplateFile }: ModelText): void {
  if (!emptyTemplateFile) return;
  const message = `The chat template in ${emptyTemplateFile} is empty. Restore that file, or use the option chatTemplate.`;
  throw new ShaderLMError("template-failed", message);
}

/** A write that was cut short may leave zeros. */
const unlessBlank = (text: string | undefined) => (text && /[^\s\0]/.test(text) ? text : undefined);

export async function loadText(files: TextFiles): Promise<ModelText> {
  const [saved, settings, { source, toolSource, emptyTemplateFile }] = await Promise.all([
    files.readJson("tokenizer.json"),
    readTokenSettings(files),
    readTemplates(files),
  ]);
  const { config, named: specialTokens } = settings;
  const definition =
    saved ??
    (await (
      await import("./vocabulary-files.ts")
    ).readVocabularyFiles(files, { ...config, ...specialTokens }));
  if (!definition) {
    throw new ShaderLMError(
      "invalid-file",
      `${files.name} has no tokenizer.json. Saving its tokenizer with transformers' save_pretrained writes one.`,
    );
  }
  const template = (text?: string) =>
    text === undefined ? undefined : new ChatTemplate(text, specialTokens);

  const tokenizer = await Tokenizer.load(definition, settings);
  return {
    tokenizer,
    chatTemplate: template(source),
    toolTemplate: template(toolSource),
    emptyTemplateFile,
    controls: new ControlTokens(tokenizer, [source, toolSource].join("")),
    eosId: specialTokens.eos_token === undefined ? undefined : tokenizer.idOf(specialTokens.eos_token),
  };
}

/** `chat_template` is one template, or a list of named ones. */
function namedTemplate(config: Json | undefined, name: string): string | undefined {
  const entry = config?.chat_template;
  const template = Array.isArray(entry)
    ? entry.find((named: Json | null) => named?.name === name)?.template
    : entry;
  return typeof template === "string" ? template : undefined;
}
