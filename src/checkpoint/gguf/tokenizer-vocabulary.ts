/** A GGUF file's tokens, their types and their roles, checked and with llama.cpp's defaults. */
import { ShaderLMError } from "../../error.ts";
import { type Fields, integerFrom, rule } from "../../fields.ts";

/** Values of `tokenizer.ggml.token_type`. */
export const TOKEN_TYPE = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5 } as const;

/** The characters of all tokens together. The largest vocabularies have under two million. */
const MAX_CHARACTERS = 2 ** 22;

/** The keys of each role's id, after `tokenizer.ggml.`. The first that a file has counts. */
const ROLE_KEYS = {
  bos: ["bos_token_id", "cls_token_id"],
  eos: ["eos_token_id"],
  eot: ["eot_token_id"],
  eom: ["eom_token_id"],
  unk: ["unknown_token_id"],
  // The misspelling is the format's.
  sep: ["seperator_token_id"],
  pad: ["padding_token_id"],
  mask: ["mask_token_id"],
};

export type Roles = Partial<Record<keyof typeof ROLE_KEYS, number>>;

/** A file has one `eos_token_id` where generation_config.json had a list, so llama.cpp knows the others by their text. */
const END_TOKENS = `
  <|endoftext|> <|end_of_text|> <|im_end|> <|end|> <|eot_id|> <|eom_id|> <|eot|> <|return|> <|call|> <end_of_turn>
  <turn|> <|tool_response> <eos> <EOT> [EOT] [EOS] <end_of_utterance> <｜end▁of▁sentence｜>
`.match(/\S+/g) as string[];
/** These end a reply only as control tokens: Qwen and Gemma have a `</s>` that is plain HTML. */
const END_CONTROLS = "</s> <|fim_pad|> <fim_pad> <|repo_name|> <reponame> <|file_sep|>".split(" ");

const TAG = /^[<[].+[>\]]$/;
/** Matches chat tags such as `<start_of_turn>` and `<|user|>`, but not HTML. */
const MARKUP = /<(?=[^<>\s|_]{0,60}[|_])[^<>\s]{1,60}>/g;

export interface Vocabulary {
  readonly tokens: readonly string[];
  readonly types: readonly number[];
  readonly roles: Roles;
  readonly endTokens: readonly number[];
}

export const strings = rule<string[]>(
  "an array of strings",
  (value) => Array.isArray(value) && value.every((item) => typeof item === "string"),
);

export const numberForEach = (tokens: readonly string[]) =>
  rule<number[]>(
    `an array of ${tokens.length} numbers, one for each token`,
    (value) => Array.isArray(value) && value.length >= tokens.length && value.every(Number.isFinite),
  );

/** Whether a token is found in a text whole, before the rest is split. */
export const isAdded = (type: number | undefined): boolean =>
  type === TOKEN_TYPE.control || type === TOKEN_TYPE.unknown || type === TOKEN_TYPE.userDefined;

export function readVocabulary(fields: Fields, defaultRoles: Roles, template: string): Vocabulary {
  const tokens = fields.required("tokenizer.ggml.tokens", strings);
  if (tokens.length === 0 || tokens.reduce((sum, token) => sum + token.length, 0) > MAX_CHARACTERS) {
    const message = `The GGUF file must have tokens, with at most ${MAX_CHARACTERS} characters in all.`;
    throw new ShaderLMError("invalid-file", message);
  }
  const stated = fields.optional("tokenizer.ggml.token_type", numberForEach(tokens));
  const types = tokens.map((_, id) => stated?.[id] ?? TOKEN_TYPE.normal);
  const roles = readRoles(fields, defaultRoles, tokens.length);

  // Converters have left the tokens that frame a turn marked as ordinary text.
  const ends = new Set(END_TOKENS);
  const markup = new Set(template.match(MARKUP));
  const hasRole = new Set(Object.values(roles));
  const endTokens = new Set([roles.eos, roles.eot, roles.eom].filter((id) => id !== undefined));
  for (const [id, token] of tokens.entries()) {
    if (!TAG.test(token)) continue;
    if (ends.has(token) || hasRole.has(id)) types[id] = TOKEN_TYPE.control;
    else if (markup.has(token) && !isAdded(types[id])) types[id] = TOKEN_TYPE.userDefined;
    if (ends.has(token) || (types[id] === TOKEN_TYPE.control && END_CONTROLS.includes(token)))
      endTokens.add(id);
  }
  // gpt-oss ends each message with `<|end|>`, and its turn with `<|return|>`.
  if (tokens.includes("<|return|>")) endTokens.delete(tokens.indexOf("<|end|>"));
  return { tokens, types, roles, endTokens: [...endTokens] };
}

/** As in llama.cpp, an id outside the vocabulary is ignored: some tools write -1 for a token that is not there. */
function readRoles(fields: Fields, defaults: Roles, tokenCount: number): Roles {
  const roles: Roles = {};
  for (const role of Object.keys(ROLE_KEYS) as (keyof Roles)[]) {
    const stated = ROLE_KEYS[role].map((key) => fields.optional(`tokenizer.ggml.${key}`, integerFrom(-1)));
    roles[role] = [...stated, defaults[role]].find(integerFrom(0, tokenCount - 1).accepts);
  }
  return roles;
}
