/** Makes the tokenizer's files, as transformers would save them, of a GGUF file's metadata. */
import { aBoolean, aString, Fields, type Json, numberFrom } from "../../fields.ts";
import { readTokenizerModel } from "./tokenizer-models.ts";
import { isAdded, readVocabulary, TOKEN_TYPE, type Vocabulary } from "./tokenizer-vocabulary.ts";

/** generation_config.json's keys, and GGUF's after `general.sampling.`. */
const SAMPLING_KEYS = {
  temperature: "temp",
  top_k: "top_k",
  top_p: "top_p",
  min_p: "min_p",
  repetition_penalty: "penalty_repeat",
};
const NAMED_ROLES = ["bos", "eos", "unk", "sep", "pad", "mask"] as const;

/** Refuses a tokenizer that cannot be built, without building it. */
export function checkTokenizer(metadata: Json): void {
  readTokenizer(metadata);
}

/** By file name. A file is made when it is asked for, and is undefined if the model has none. */
export function tokenizerFiles(metadata: Json): Record<string, () => Json | string | undefined> {
  let known: GgufTokenizer | undefined;
  const tokenizer = () => (known ??= readTokenizer(metadata));
  return {
    "tokenizer.json": () => definitionOf(tokenizer()),
    "tokenizer_config.json": () => configOf(tokenizer()),
    // This file would hide a template for tools, which only tokenizer_config.json can hold.
    "chat_template.jinja": () => (tokenizer().toolTemplate ? undefined : tokenizer().template),
    "generation_config.json": () => generationConfigOf(tokenizer()),
  };
}

type GgufTokenizer = ReturnType<typeof readTokenizer>;

function readTokenizer(metadata: Json) {
  const fields = new Fields(metadata, "the GGUF file", "invalid-file");
  const { defaults, respell, prepare } = readTokenizerModel(fields);
  const toolTemplate = readTemplate(fields, "tokenizer.chat_template.tool_use");
  const template = readTemplate(fields, "tokenizer.chat_template") ?? toolTemplate;
  let vocabulary = readVocabulary(fields, defaults.roles ?? {}, [template, toolTemplate].join());
  const { tokens, types, roles } = vocabulary;
  if (respell) vocabulary = { ...vocabulary, tokens: tokens.map((token, id) => respell(token, types[id])) };

  const adds = (key: string, usual = false) => fields.optional(`tokenizer.ggml.${key}`, aBoolean) ?? usual;
  // Early conversions of Gemma 4 set `add_bos_token` to false, although the model needs a BOS.
  const addsBos = adds("add_bos_token", defaults.addsBos) || fields.is("tokenizer.ggml.model", "gemma4");
  const bos = addsBos ? roles.bos : undefined;
  return {
    fields,
    vocabulary,
    makeSteps: prepare(vocabulary),
    /** The ids that go before and after each text. */
    frame: { bos, eos: adds("add_eos_token", defaults.addsEos) ? roles.eos : undefined },
    template: withBos(template, tokens[bos ?? -1]),
    toolTemplate: withBos(toolTemplate, tokens[bos ?? -1]),
  };
}

/** A bare name such as "chatml" stands for a format that is built into llama.cpp, and is no template. */
function readTemplate(fields: Fields, key: string): string | undefined {
  const template = fields.optional(key, aString);
  // The BOM and CRLF go, as they do when a template is read from its own file.
  return /^[\w.-]*$/.test(template ?? "")
    ? undefined
    : template?.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}

/** llama.cpp begins a chat with the BOS that a document gets, so the template of a GGUF file may leave it out. */
function withBos(template: string | undefined, bos: string | undefined): string | undefined {
  if (!template?.trim() || !bos || template.includes("bos_token") || template.includes(bos)) return template;
  return `{{ bos_token }}${template}`;
}

function definitionOf(tokenizer: GgufTokenizer): Json {
  return {
    added_tokens: addedTokensOf(tokenizer),
    post_processor: postProcessorOf(tokenizer),
    ...tokenizer.makeSteps(),
  };
}

/** A GGUF file has no flags for its tokens, so those that matter follow from the family. */
function addedTokensOf({ fields, vocabulary: { tokens, types, roles } }: GgufTokenizer): Json[] {
  const isPhi3 = fields.is("general.architecture", "phi3") && fields.is("tokenizer.ggml.model", "llama");
  const isGemma4 = fields.is("tokenizer.ggml.model", "gemma4");
  const added: Json[] = [];
  for (const [id, content] of tokens.entries()) {
    if (!isAdded(types[id])) continue;
    added.push({
      id,
      content,
      // The converter unmarks Gemma 4's tags for reasoning and calls, so that llama.cpp prints them.
      special: types[id] !== TOKEN_TYPE.userDefined || (isGemma4 && content.includes("|")),
      normalized: false,
      lstrip: id === roles.mask && !isGemma4,
      rstrip: isPhi3 && !["<unk>", "<s>", "<|endoftext|>"].includes(content),
    });
  }
  return added;
}

function postProcessorOf({ fields, frame }: GgufTokenizer): Json {
  const token = (id: "bos" | "eos") =>
    frame[id] === undefined ? [] : [{ SpecialToken: { id, type_id: 0 } }];
  const [bos, eos] = [token("bos"), token("eos")];
  const text = (id: string) => ({ Sequence: { id, type_id: 0 } });
  const single = [...bos, text("A"), ...eos];
  // RoBERTa, which becomes `bert` too, puts two end tokens between a pair.
  const between = fields.is("general.architecture", "bert") ? eos : [];
  return {
    type: "TemplateProcessing",
    single,
    pair: [...single, ...between, text("B"), ...eos],
    special_tokens: { bos: { ids: [frame.bos] }, eos: { ids: [frame.eos] } },
  };
}

function configOf({ vocabulary, template, toolTemplate }: GgufTokenizer): Json {
  const named = [
    { name: "default", template },
    { name: "tool_use", template: toolTemplate },
  ];
  return {
    ...namedTokensOf(vocabulary),
    // Says that tokenizer.json lists all added tokens, and that no older file need be looked for.
    added_tokens_decoder: {},
    chat_template: toolTemplate ? named : undefined,
  };
}

/** A token with a role becomes special, so ordinary ones get none: some configs of Llama 3 pad with id 0, which is "!". */
function namedTokensOf({ tokens, types, roles }: Vocabulary): Json {
  const named = NAMED_ROLES.filter((role) => isAdded(types[roles[role] ?? -1]));
  return Object.fromEntries(named.map((role) => [`${role}_token`, tokens[roles[role] ?? -1]]));
}

function generationConfigOf({ fields, vocabulary }: GgufTokenizer): Json {
  const config: Json = { eos_token_id: vocabulary.endTokens };
  for (const [name, key] of Object.entries(SAMPLING_KEYS)) {
    const value = fields.optional(`general.sampling.${key}`, numberFrom(-1, 2 ** 31));
    // As a float32, 0.6 has become 0.6000000238.
    if (value !== undefined) config[name] = Number(value.toPrecision(7));
  }
  // The converter drops `do_sample`, but a model that has these settings is meant to be sampled.
  if ((config.temperature ?? config.top_k ?? config.top_p) !== undefined) config.do_sample = true;
  return config;
}
