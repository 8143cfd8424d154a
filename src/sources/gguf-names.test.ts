import { expect, test } from "vitest";
import { chosenGguf } from "./gguf-choice.ts";
import { chooseGguf, chooseProjector, ggufModelsIn } from "./gguf-names.ts";
import { failure } from "./testing/files.ts";

/** With the habits of several publishers. */
const REPOSITORY = [
  "README.md",
  "BF16",
  "BF16/M-8B-BF16-00001-of-00002.gguf",
  "BF16/M-8B-BF16-00002-of-00002.gguf",
  "M-8B-IQ4_K.gguf",
  "M-8B-Q4_K_M.gguf",
  "M-8B-Q6_K.gguf",
  "M-8B-Q6_K_L.gguf",
  "M-8B-UD-Q4_K_M.gguf",
  "M-8B-UD-Q4_K_XL.gguf",
  "M-8B.i1-q5_k_s.GGUF",
  "M-8B-Q8_0.gguf",
  "M-8B-Q8_0-00001-of-00002.gguf",
  "M-8B-Q8_0-00002-of-00002.gguf",
  "M-8B-Q8_0-MTP.gguf",
  "M-8B.imatrix.gguf",
  "imatrix_unsloth.gguf",
  "mmproj-F16.gguf",
  "mtp-M-8B-Q4_K_M.gguf",
  "._M-8B-Q4_K_M.gguf",
];
const choose = (wanted, paths = REPOSITORY) => chooseGguf("a/b", paths, wanted).paths;
const refusal = (message) => expect.objectContaining(failure("model-not-found", message));

test("each model has a tag that chooses it, and companions are no models", () => {
  const models = ggufModelsIn(REPOSITORY);
  expect(models.map(({ tag }) => tag).join(" ")).toBe(
    "BF16 IQ4_K Q4_K_M Q6_K Q6_K_L Q8_0 UD-Q4_K_M UD-Q4_K_XL Q5_K_S",
  );
  for (const { tag, paths } of models) expect(choose(tag)).toEqual(paths);
});

test.each([
  [undefined, "M-8B-Q4_K_M.gguf"],
  ["latest", "M-8B-Q4_K_M.gguf"],
  ["q4_k_m", "M-8B-Q4_K_M.gguf"],
  ["Q6_K", "M-8B-Q6_K.gguf"],
  ["Q8_0", "M-8B-Q8_0.gguf"],
  ["ud-q4_k_xl", "M-8B-UD-Q4_K_XL.gguf"],
  ["Q4_K_XL", "M-8B-UD-Q4_K_XL.gguf"],
  ["i1-Q5_K_S", "M-8B.i1-q5_k_s.GGUF"],
  ["m-8b-q6_k_l.gguf", "M-8B-Q6_K_L.gguf"],
  ["M-8B-Q6_K", "M-8B-Q6_K.gguf"],
])("%s chooses %s", (wanted, path) => {
  expect(choose(wanted)).toEqual([path]);
});

test.each(["bf16", "BF16/", "M-8B-BF16-00002-of-00002.gguf", "BF16/M-8B-BF16-00001-of-00002.gguf"])(
  "%s chooses all the splits",
  (wanted) => {
    expect(choose(wanted)).toEqual(REPOSITORY.slice(2, 4));
  },
);

test.each(["Q4_K", "F16", "Q4", "absent.gguf", "(.*"])(
  "%s fits nothing, and the error says what there is",
  (tag) => {
    expect(() => choose(tag)).toThrow(refusal(`no GGUF model ${tag}. Choose one of BF16, IQ4_K, Q4_K_M,`));
  },
);

test("with no tag and no Q4_K_M, only a single model is taken", () => {
  expect(choose(undefined, ["m-Q8_0.gguf", "mmproj-m-f16.gguf"])).toEqual(["m-Q8_0.gguf"]);
  expect(choose(undefined, ["M-MTP-Q8_0.gguf"])).toEqual(["M-MTP-Q8_0.gguf"]);
  expect(() => choose(undefined, ["m-fp16.gguf", "m-q8_0.gguf"])).toThrow(
    refusal("Choose one of F16, Q8_0."),
  );
  expect(() => choose(undefined, ["mmproj-f16.gguf"])).toThrow(refusal("no GGUF model: mmproj-f16.gguf"));
});

test("two models of one quantisation go by their paths", () => {
  const paths = ["big-Q4_K_M.gguf", "small-Q4_K_M.gguf"];
  expect(() => choose("Q4_K_M", paths)).toThrow(refusal("Choose one of big-Q4_K_M.gguf, small-Q4_K_M.gguf."));
  expect(choose("small", paths)).toEqual(["small-Q4_K_M.gguf"]);
});

test("a variant beside the plain file leaves it the tag", () => {
  const paths = ["LFM2-Q4_K_M-hip-optimized.gguf", "LFM2-Q4_K_M.gguf", "LFM2-Q8_0.gguf"];
  for (const wanted of [undefined, "Q4_K_M"]) expect(choose(wanted, paths)).toEqual([paths[1]]);
  expect(ggufModelsIn(paths).map(({ tag }) => tag)).toEqual([paths[0], "Q4_K_M", "Q8_0"]);
});

test.each([
  [["model.safetensors.index.json", "pytorch_model-00001-of-00001.safetensors"], undefined],
  [["model.safetensors.index.json", "shards/a.safetensors"], undefined],
  [["model.safetensors.index.json"], "Q8_0"],
  [["tokenizer.safetensors"], "Q8_0"],
])("beside %j, the GGUF model that is chosen is %s", async (others, tag) => {
  const paths = [...others, "gguf/m-Q8_0.gguf"];
  const list = async () => paths.filter((path) => !path.includes("/"));
  expect((await chosenGguf({ name: "a/b", list, listDeep: async () => paths }))?.tag).toBe(tag);
});

test("names that say they were made with an importance matrix are models", () => {
  const paths = ["m-imatrix-Q4_K_M.gguf", "m-Q5_K_M-imat.gguf", "m-Q6_K-imatrix.gguf", "m-imatrix.gguf"];
  expect(
    ggufModelsIn(paths)
      .map(({ tag }) => tag)
      .sort(),
  ).toEqual(["Q4_K_M", "Q5_K_M", "Q6_K"]);
});

test.each([
  ["F16 first", "M-Q8_0", ["mmproj-BF16", "mmproj-F16", "mmproj-F32"], "mmproj-F16"],
  ["then BF16", "M-Q8_0", ["mmproj-M-Q8_0", "mmproj-M-bf16", "mmproj-M-f32"], "mmproj-M-bf16"],
  ["then Q8_0", "M-Q8_0", ["M.mmproj-Q4_0", "M.mmproj-Q8_0", "M.mmproj-f32"], "M.mmproj-Q8_0"],
  ["above a subfolder", "Q8_0/M-Q8_0", ["mmproj-model-f16", "other/mmproj-f16"], "mmproj-model-f16"],
  ["in the model's own folder first", "a/M-Q8_0", ["mmproj-f16", "a/mmproj-Q8_0"], "a/mmproj-Q8_0"],
  ["in a folder of its own", "M-Q8_0", ["mmproj/mmproj-f16"], "mmproj/mmproj-f16"],
  [
    "the model's own",
    "g-12b-Q8_0",
    ["g-4b-Q8_0", "mmproj-g-4b-f16", "mmproj-g-12b-Q8_0"],
    "mmproj-g-12b-Q8_0",
  ],
  ["by any of its words", "g-4b-it-q4_0", ["g-1b-it-q4_0", "mmproj-model-f16-4B"], "mmproj-model-f16-4B"],
  ["of any name beside one model", "tuned-Q8_0", ["tuned-Q4_0", "mmproj-g-4b-f16"], "mmproj-g-4b-f16"],
  ["not another model's", "g-1b-Q8_0", ["g-4b-Q8_0", "mmproj-g-4b-f16"], undefined],
  ["not a nameless one among different models", "g-1b-Q8_0", ["g-4b-Q8_0", "mmproj-F16"], undefined],
  ["a nameless one beside its only model", "a/M-Q8_0", ["a/mmproj-F16", "b/N-Q8_0"], "a/mmproj-F16"],
  ["not another folder's", "a/M-Q8_0", ["b/mmproj-f16"], undefined],
  ["not a resource fork", "M-Q8_0", ["._mmproj-f16"], undefined],
])("the image encoder is chosen: %s", (_, model, others, expected) => {
  const paths = [model, ...others].map((stem) => `${stem}.gguf`);
  expect(chooseProjector(paths, paths[0])).toBe(expected && `${expected}.gguf`);
});
