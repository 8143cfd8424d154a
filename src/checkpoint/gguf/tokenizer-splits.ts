/**
 * How a byte-level BPE tokenizer splits a text into words. A GGUF file does not hold the patterns, only a name for them
 * in `tokenizer.ggml.pre`. A wrong guess would give fluent but worse replies, so an unknown name is refused.
 */

export interface Splitting {
  /** Each splits the pieces that the one before has left. In Oniguruma's syntax, as in tokenizer.json. */
  readonly patterns: readonly string[];
  /** A word that is in the vocabulary is one token, whatever the merges would make of it. */
  readonly ignoresMerges?: boolean;
  /** The default for a file that has no `add_bos_token`. */
  readonly addsBos?: boolean;
}

const { raw } = String;

const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const LEAD = raw`[^\r\n\p{L}\p{N}]?`;
const SPACES = raw`\s*[\r\n]+|\s+(?!\S)|\s+`;
const [DIGIT, THREE_DIGITS] = [raw`\p{N}`, raw`\p{N}{1,3}`];
const GPT_2 = raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/** GPT-4's pattern, whose variants differ in how they group digits, and in whether marks count as letters. */
function gpt4(digits: string, letters = raw`\p{L}`): string {
  return raw`${CONTRACTION}|${LEAD}[${letters}]+|${digits}| ?[^\s${letters}\p{N}]+[\r\n]*|${SPACES}`;
}

/** GPT-4o's pattern, which also splits where the case changes. */
function gpt4o(digits: string, ending = ""): string {
  const [upper, lower] = [raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`];
  const words = `${LEAD}${upper}*${lower}+${ending}|${LEAD}${upper}+${lower}*${ending}`;
  return raw`${words}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;
}

const LINE_END = raw`[\r\n]`;
const DEEPSEEK_SCRIPTS = "[\u0800-\u9fa5\uac00-\ud7ff]+";
/** DeepSeek LLM lists its letters: those that have a case, but for these. */
const DEEPSEEK_UNLISTED =
  "\u0560-\u0588\u10c7-\u10ff\u1c80-\u1c8a\u2d00-\u2d2d\ua790-\ua7fa\uab30-\uab68\u{10570}-\u{105bc}\u{10d50}-\u{10d85}\u{16e40}-\u{1df2a}";
const DEEPSEEK_LLM = [
  LINE_END,
  raw`\s?(?:(?![${DEEPSEEK_UNLISTED}])[\p{Lu}\p{Ll}\p{Lt}ʕ])+`,
  "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
  raw`\s+$`,
  DEEPSEEK_SCRIPTS,
  raw`\p{N}+`,
];
const DEEPSEEK_V3 = [
  THREE_DIGITS,
  "[\u4e00-\u9fa5\u3040-\u30ff]+",
  raw`[!-/:-@\[-${"`"}{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|${SPACES}`,
];

const WHOLE_WORDS_AND_BOS = { ignoresMerges: true, addsBos: true };

const GROUPS: [names: string, Splitting][] = [
  [
    "llama-bpe llama3 llama-v3 lfm2 falcon3 midm-2.0",
    { patterns: [gpt4(THREE_DIGITS)], ...WHOLE_WORDS_AND_BOS },
  ],
  ["dbrx smaug-bpe", { patterns: [gpt4(THREE_DIGITS)] }],
  ["qwen2 deepseek-r1-qwen f2llmv2 kormo megrez stablelm2", { patterns: [gpt4(DIGIT)] }],
  ["qwen35", { patterns: [gpt4(DIGIT, raw`\p{L}\p{M}`)] }],
  ["minicpm5", { patterns: [THREE_DIGITS, gpt4(raw`\p{N}+`)], ignoresMerges: true }],
  ["gpt-4o llama4 kanana2", { patterns: [gpt4o(THREE_DIGITS, `${CONTRACTION}?`)] }],
  ["granite-embed-multi-97m", { patterns: [gpt4o(THREE_DIGITS, `${CONTRACTION}?`)], ignoresMerges: true }],
  ["tekken pixtral", { patterns: [gpt4o(DIGIT)], ...WHOLE_WORDS_AND_BOS }],
  [
    "tekken-num3",
    { patterns: [gpt4o(raw`\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2}`)], ...WHOLE_WORDS_AND_BOS },
  ],
  [
    "gpt-2 phi-2 olmo mpt modern-bert roberta-bpe granite-docling gigachat a.x-4.0 mellum trillion",
    { patterns: [GPT_2] },
  ],
  ["smollm starcoder refact command-r minerva-7b mellum2", { patterns: [DIGIT, GPT_2] }],
  ["deepseek-llm", { patterns: DEEPSEEK_LLM }],
  ["deepseek-coder", { patterns: [LINE_END, raw`\s?\p{L}+`, raw`\s?\p{P}+`, DEEPSEEK_SCRIPTS, DIGIT] }],
  ["deepseek-v3", { patterns: DEEPSEEK_V3 }],
];

/** By the name in `tokenizer.ggml.pre`. */
export const SPLITTINGS: Readonly<Record<string, Splitting>> = Object.fromEntries(
  GROUPS.flatMap(([names, splitting]) => names.split(" ").map((name) => [name, splitting])),
);
