/** Model files held in memory, and a tokenizer that is small enough to reason about. */
import { ByteLevelDecoder } from "@huggingface/tokenizers";

/** `contents` maps paths to text, or to objects for JSON files. */
export function filesOf(contents) {
  return {
    name: "test/model",
    readText: async (path) => contents[path],
    readJson: async (path) =>
      typeof contents[path] === "string" ? JSON.parse(contents[path]) : contents[path],
  };
}

export const [BOS, EOS, END_OF_TURN] = [256, 257, 258];

const alphabet = Object.entries(new ByteLevelDecoder({ type: "ByteLevel" }).byte_decoder);
const vocab = Object.fromEntries(alphabet.map(([character, byte]) => [character, Number(byte)]));

/** Each of the first 256 ids is its own byte. A document gets a BOS. */
export const byteTokenizer = {
  added_tokens: ["<s>", "</s>", "<turn>"].map((content, index) => ({
    id: BOS + index,
    content,
    special: true,
  })),
  normalizer: null,
  pre_tokenizer: { type: "ByteLevel" },
  post_processor: {
    type: "TemplateProcessing",
    single: [{ SpecialToken: { id: "<s>", type_id: 0 } }, { Sequence: { id: "A", type_id: 0 } }],
  },
  decoder: { type: "ByteLevel" },
  model: { type: "BPE", vocab, merges: [] },
};

/** The same with more added tokens, which are marked special or are not. */
export function byteTokenizerWith({ special = [], added = [] }) {
  const more = [...special, ...added].map((content, index) => ({
    id: END_OF_TURN + 1 + index,
    content,
    special: index < special.length,
  }));
  return { ...byteTokenizer, added_tokens: [...byteTokenizer.added_tokens, ...more] };
}

export const bytesOf = (text) => [...new TextEncoder().encode(text)];
