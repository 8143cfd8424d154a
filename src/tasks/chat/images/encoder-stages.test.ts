/** The encoders at published shapes, within WebGPU's default limits. */
import { expect, test } from "vitest";
import { FAMILIES } from "../../../../models/index.ts";
import { readVision, VISION_FAMILIES } from "../../../../models/vision.ts";
import { compile } from "../../../compiler/compile.ts";
import { ObligingScope, PORTABLE } from "../../../compiler/testing/models.ts";
import { Fields } from "../../../fields.ts";
import { SEEING_FAMILIES } from "../task.ts";
import { encoderStages } from "./encoder-stages.ts";

const SO400M = { hidden_size: 1152, intermediate_size: 4304, num_attention_heads: 16, patch_size: 14 };
const QWEN_PROCESSOR = { size: { shortest_edge: 256 ** 2, longest_edge: 4096 ** 2 } };

test.for([
  ["Gemma 3 4B", "gemma3", { ...SO400M, image_size: 896 }, {}],
  ["Gemma 4 E2B", "gemma4", { use_clipped_linears: true }, {}],
  ["Idefics3-8B", "idefics3", { ...SO400M, image_size: 364 }, {}],
  ["Qwen3-VL-8B", "qwen3_vl", { depth: 2, deepstack_visual_indexes: [0] }, QWEN_PROCESSOR],
  [
    "Qwen3.5-0.8B",
    "qwen3_5",
    { depth: 2, hidden_size: 768, intermediate_size: 3072, num_heads: 12 },
    QWEN_PROCESSOR,
  ],
])(
  "%s fits every GPU at any context length, and its layers take eight bits",
  async ([, model_type, sizes, processor]) => {
    const vision = await readVision({
      config: new Fields({ model_type, vision_config: { num_hidden_layers: 2, ...sizes } }, "config.json"),
      processor: new Fields(processor, "preprocessor_config.json"),
      root: new ObligingScope(new Map()),
      contextLength: 262_144,
      hiddenSize: 2048,
    });
    const { graphs } = encoderStages(vision);
    const { contextLength } = graphs;
    const options = { capabilities: PORTABLE, quantization: "q8", contextLength, chunkTokens: contextLength };
    const { stages, resources } = compile(graphs, options);
    expect(Math.max(...resources.map(({ bytes }) => bytes))).toBeLessThanOrEqual(PORTABLE.maxBindingBytes);
    for (const { launches, target } of Object.values(stages).flat()) {
      const sides = launches.flatMap(({ grid }) => grid({ position: 0, tokens: target.tokens }));
      expect(Math.max(...sides)).toBeLessThan(2 ** 16);
    }
    const matrices = resources.filter(({ kind, part }) => kind === "matrix" && !part.weight.exact);
    expect(new Set(matrices.map(({ part }) => part.format.name))).toEqual(new Set(["q8"]));
  },
);

test("the chat task knows just the families that have an encoder", () => {
  expect([...FAMILIES.keys()].filter((name) => SEEING_FAMILIES.test(name)).sort()).toEqual([
    ...VISION_FAMILIES.keys(),
  ]);
});
