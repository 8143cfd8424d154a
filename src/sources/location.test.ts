import { expect, test } from "vitest";
import { parseLocation } from "./location.ts";
import { failure } from "./testing/files.ts";

function described(text, options = {}) {
  const place = parseLocation(text, options);
  return place.kind === "hub"
    ? `${place.hubUrl} ${place.id}@${place.revision}:${place.subfolder}`
    : place.url.href;
}

test.each([
  ["Qwen/Qwen3-0.6B", "Qwen/Qwen3-0.6B@main:"],
  [" Qwen/Qwen3-0.6B/\n", "Qwen/Qwen3-0.6B@main:"],
  ["gpt2", "gpt2@main:"],
  ["https://huggingface.co/a/b", "a/b@main:"],
  ["https://huggingface.co/a/b/?library=transformers#usage", "a/b@main:"],
  ["huggingface.co/a/b", "a/b@main:"],
  ["https://hf.co/a/b/discussions/3", "a/b@main:"],
  ["https://huggingface.co/gpt2/tree/main", "gpt2@main:"],
  ["https://huggingface.co/a/b/tree/v1.0", "a/b@v1.0:"],
  ["https://huggingface.co/a/b/tree/main/step.500", "a/b@main:step.500/"],
  ["https://huggingface.co/a/b/tree/refs%2Fpr%2F7", "a/b@refs/pr/7:"],
  ["https://huggingface.co/a/b/resolve/refs/pr/7/", "a/b@refs/pr/7:"],
  ["https://huggingface.co/a/b/blob/main/README.md", "a/b@main:"],
  ["https://huggingface.co/a/b/blob/main/small/config.json", "a/b@main:small/"],
  ["https://huggingface.co/a/b/resolve/main/model.safetensors?download=true", "a/b@main:"],
  ["https://huggingface.co/a/b/resolve/main/README.md?download=true", "a/b@main:"],
  ["https://huggingface.co/a/b/resolve/main/small/merges.txt", "a/b@main:small/"],
  ["https://huggingface.co/a/b/resolve/main/pytorch_model.bin", "a/b@main:"],
  ["https://huggingface.co/a/b/resolve/main/tokenizer.model", "a/b@main:"],
  ["https://huggingface.co/a/b/raw/main/LICENSE", "a/b@main:"],
  ["https://huggingface.co/a/b/raw/main/small", "a/b@main:small/"],
  ["https://huggingface.co/a/b/tree/main/small.bin", "a/b@main:small.bin/"],
  ["https://huggingface.co/a/b/commit/12fd25f", "a/b@12fd25f:"],
])("%j names a repository", (text, expected) => {
  expect(described(text)).toBe(`https://huggingface.co/ ${expected}`);
});

test.each(["a/b", "https://huggingface.co/a/b/tree/old", "https://mirror.test/hub/a/b/tree/old"])(
  "the options decide where %s comes from",
  (text) => {
    const options = { hubUrl: "https://mirror.test/hub", revision: "new" };
    expect(described(text, options)).toBe("https://mirror.test/hub/ a/b@new:");
  },
);

test.each([
  ["https://site.test/models/a", "https://site.test/models/a/"],
  ["https://site.test/models/a-0.6B/", "https://site.test/models/a-0.6B/"],
  ["https://site.test/a/config.json?signature=1#top", "https://site.test/a/?signature=1"],
  ["https://site.test/a/vocab.txt", "https://site.test/a/"],
  ["https://site.test/my.model", "https://site.test/my.model/"],
  ["https://huggingface.co.site.test/a/b", "https://huggingface.co.site.test/a/b/"],
])("%s names a folder", (text, expected) => {
  expect(described(text)).toBe(expected);
});

test.each([
  ["", {}, "neither"],
  ["my model", {}, "neither"],
  ["a/b/c", {}, "neither"],
  ["../b", {}, "neither"],
  ["https://huggingface.co/datasets/a/b", {}, "neither"],
  ["ftp://site.test/a", {}, "http or https"],
  ["a/b", { hubUrl: "mirror.test" }, "hubUrl"],
  ["https://site.test/a", { revision: "v1" }, "no revisions"],
])("%j with %j is refused", (text, options, message) => {
  expect(() => parseLocation(text, options)).toThrow(
    expect.objectContaining(failure("invalid-option", message)),
  );
});

test.each([
  ["a/b:Q4_K_M", "a/b", "Q4_K_M"],
  ["hf.co/a/b:latest", "a/b", "latest"],
  ["https://huggingface.co/a/b%3AUD-Q4_K_XL", "a/b", "UD-Q4_K_XL"],
  ["a/b:big/m 1.gguf", "a/b", "big/m 1.gguf"],
  ["https://huggingface.co/a/b/resolve/main/big/m%201.gguf?download=true", "a/b", "big/m 1.gguf"],
  ["https://huggingface.co/a/b/blob/v2/m.GGUF", "hf.co/a/b/tree/v2", "m.GGUF"],
  ["https://huggingface.co/a/b?show_file_info=m.Q8_0.gguf", "a/b", "m.Q8_0.gguf"],
  ["https://site.test/a/m%2B1.gguf?signature=1", "https://site.test/a/?signature=1", "m+1.gguf"],
  ["a/b.gguf", "a/b.gguf", undefined],
])("%s names, in %s, the GGUF file %s", (text, folder, gguf) => {
  expect(described(text)).toBe(described(folder));
  expect(parseLocation(text, {}).gguf).toBe(gguf);
});

test("a link to an ONNX file is refused for what it is", () => {
  expect(() => parseLocation("https://site.test/m.onnx", {})).toThrow("m.onnx holds ONNX weights");
});
