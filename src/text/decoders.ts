/** The `decoder` of tokenizer.json, which turns tokens into text. */
import type { Json } from "../fields.ts";
import { buildStep, patternOf } from "./encoding/steps.ts";

export type Decoder = (tokens: string[]) => string[];

const BYTE_TOKEN = /^<0x[0-9A-F]{2}>$/i;
const SPACE_TO_CLEAN = / ([.?!,]|n't|'m|'s|'ve|'re)| (') /g;

const eachToken =
  (change: (token: string, index: number, tokens: string[]) => string): Decoder =>
  (tokens) =>
    tokens.map(change);

const DECODERS: Record<string, (config: Json) => Decoder> = {
  Sequence(config) {
    const steps = (config.decoders as Json[]).map(decoderOf);
    return (tokens) => steps.reduce((result, step) => step(result), tokens);
  },
  // `Tokenizer` spells the tokens that are parts of a character: all of ByteLevel's, and ByteFallback's from 0x80.
  ByteLevel: () => (tokens) => tokens,
  ByteFallback: () =>
    eachToken((token) => (BYTE_TOKEN.test(token) ? String.fromCharCode(Number(token.slice(1, -1))) : token)),
  Fuse: () => (tokens) => [tokens.join("")],
  Replace(config) {
    const pattern = patternOf(config);
    return eachToken((token) => token.replace(pattern, () => `${config.content}`));
  },
  Strip: ({ content, start, stop }) =>
    eachToken((token) => {
      let [first, end] = [0, token.length];
      while (first < Number(start) && token[first] === content) first++;
      while (token.length - end < Number(stop) && token[end - 1] === content) end--;
      return token.slice(first, end);
    }),
  Metaspace: ({ replacement = "▁" }) =>
    eachToken((token, index) => {
      const text = token.replaceAll(`${replacement}`, " ");
      return index > 0 ? text : text.replace(/^ /, "");
    }),
  WordPiece: ({ prefix, cleanup }) =>
    eachToken((token, index) => {
      const joined = token.startsWith(`${prefix}`) ? token.slice(`${prefix}`.length) : ` ${token}`;
      const text = index > 0 ? joined : token;
      return cleanup ? text.replace(SPACE_TO_CLEAN, "$1$2") : text;
    }),
  BPEDecoder: ({ suffix }) =>
    eachToken((token, index, { length }) => token.replaceAll(`${suffix}`, index < length - 1 ? " " : "")),
};

export function decoderOf(config: Json): Decoder {
  return buildStep(DECODERS, config);
}
