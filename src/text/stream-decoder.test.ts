import { expect, test } from "vitest";
import { decode, StreamDecoder } from "./stream-decoder.ts";
import { BOS, bytesOf, byteTokenizer } from "./testing/files.ts";
import { Tokenizer } from "./tokenizer.ts";

const tokenizer = new Tokenizer(byteTokenizer, {});

function pieces(ids) {
  const decoder = new StreamDecoder(tokenizer);
  return [...ids.map((id) => decoder.push(id)), decoder.end()];
}

test("a character comes out with its last byte", () => {
  expect(pieces(bytesOf("龘🙂"))).toEqual(["", "", "龘", "", "", "", "🙂", ""]);
});

test("bytes that can never be a character do not hold up the stream", () => {
  expect(pieces([0x80, 0xe9, 0x61, 0xf0, 0x9f])).toEqual(["\ufffd", "", "\ufffda", "", "", "\ufffd"]);
});

test("special tokens are kept", () => {
  expect(decode(tokenizer, [BOS, 0x61])).toBe("<s>a");
});
