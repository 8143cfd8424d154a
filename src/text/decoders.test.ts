import { SequenceDecoder } from "@huggingface/tokenizers";
import { expect, test } from "vitest";
import { decoderOf } from "./decoders.ts";

const TOKENS = ["a", "▁", "▁▁b▁", " c  ", "##d", "e</w>", ".", "n't", "' f", "<0x0A>", "$&"];
const REPLACE = { type: "Replace", pattern: { String: "▁" }, content: " " };
const STRIP = { type: "Strip", content: " ", start: 1, stop: 0 };

test.for([
  [[REPLACE, { type: "ByteFallback" }, { type: "Fuse" }, STRIP]],
  [[REPLACE, { ...STRIP, start: 2, stop: 1 }]],
  [[{ type: "Metaspace", replacement: "▁" }]],
  [[{ type: "WordPiece", prefix: "##", cleanup: true }]],
  [[{ type: "WordPiece", prefix: "##", cleanup: false }]],
  [[{ type: "BPEDecoder", suffix: "</w>" }]],
])("%j decodes as Hugging Face's library does", ([decoders]) => {
  const config = { type: "Sequence", decoders };
  const [ours, theirs] = [decoderOf(config), new SequenceDecoder(config)];
  for (const first of TOKENS) {
    for (const tokens of [[first], ...TOKENS.map((second) => [first, second])])
      expect(ours(tokens).join(""), JSON.stringify(tokens)).toBe(theirs.decode(tokens));
  }
});

test("an unknown decoder is refused", () => {
  expect(() => decoderOf({ type: "CTC" })).toThrow('the step "CTC" is not supported');
});
