/** How an `mmproj` file is found, translated and refused. e2e/images/gguf.large.test.ts runs these files. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { applyAdapter, readAdapter } from "../../src/checkpoint/adapter/index.ts";
import { openModelFiles } from "../../src/checkpoint/model-files.ts";
import { openFolderSource } from "../../src/sources/folder-source.ts";
import { openPickedFiles } from "../../src/sources/picked-source.ts";
import { failure, folderWith } from "../../src/sources/testing/files.ts";
import { pathOf } from "./testing/fixtures.ts";
import { changedGguf } from "./testing/rewrite.ts";
import { PROJECTORS } from "./testing/sight.ts";

const [MODEL, MMPROJ] = ["tiny-BF16.gguf", "mmproj-tiny-F16.gguf"];
const filesOf = async (path) => openModelFiles(await openFolderSource(path));

async function describeEncoder({ projector }) {
  const { files, readTensors } = await projector.open();
  const config = await files.readJson("config.json");
  const { checkpoint, catalogOf } = await readTensors(config);
  const catalog = catalogOf(checkpoint);
  const shapes = Object.fromEntries([...catalog].map(([name, { shape }]) => [name, shape]));
  return { config, processor: await files.readJson("preprocessor_config.json"), shapes, catalog };
}

async function withChanged(name, change, model = join(PROJECTORS, name, MODEL)) {
  const mmproj = await changedGguf(join(PROJECTORS, name, MMPROJ), change);
  return filesOf(folderWith({ [MODEL]: readFileSync(model), [MMPROJ]: mmproj }));
}

test("it is found in a folder, beside a path and among picked files, and not read until it is opened", async () => {
  const folder = join(PROJECTORS, "idefics3");
  const picked = (...names) =>
    openPickedFiles(names.map((name) => [name, new File([readFileSync(join(folder, name))], name)]));
  const sources = [openFolderSource(folder), openFolderSource(join(folder, MODEL)), picked(MMPROJ, MODEL)];
  for (const source of await Promise.all(sources)) {
    const paths = new Set();
    const readRange = (path, ...rest) => paths.add(path) && source.readRange(path, ...rest);
    const { projector } = await openModelFiles({ ...source, readRange });
    expect([projector.isSupported, ...paths]).toEqual([true, MODEL]);
    await projector.open();
    expect([...paths]).toEqual([MODEL, MMPROJ]);
  }
  expect((await openModelFiles(picked(MODEL))).projector).toBeUndefined();
});

describe("it gives the settings of the checkpoint that was converted", () => {
  const normal = { image_mean: [0.48, 0.4, 0.56], image_std: [0.4, 0.5, 0.6] };
  test("Idefics3", async () => {
    expect(await describeEncoder(await filesOf(join(PROJECTORS, "idefics3")))).toMatchObject({
      config: {
        model_type: "idefics3",
        scale_factor: 2,
        image_token_id: 262,
        vision_config: { image_size: 56, patch_size: 14, intermediate_size: 64, layer_norm_eps: 0.03 },
      },
      processor: { ...normal, size: { longest_edge: 168 }, max_image_size: { longest_edge: 56 } },
      shapes: { "model.vision_model.embeddings.patch_embedding.weight": [32, 3, 14, 14] },
    });
  });

  test("Gemma 3", async () => {
    expect(await describeEncoder(await filesOf(join(PROJECTORS, "gemma3")))).toMatchObject({
      config: { model_type: "gemma3", mm_tokens_per_image: 49, image_token_index: 263 },
      processor: { ...normal, size: { width: 84, height: 84 } },
      shapes: { "multi_modal_projector.mm_input_projection_weight": [96, 24] },
    });
  });
});

test("an older file has its feed-forward names swapped, and no longest edge", async () => {
  const older = await withChanged("idefics3", ({ metadata, tensors }) => {
    metadata["clip.vision.preproc_image_size"] = undefined;
    for (const up of Object.keys(tensors).filter((name) => name.includes("ffn_up"))) {
      const down = up.replace("ffn_up", "ffn_down");
      [tensors[up], tensors[down]] = [tensors[down], tensors[up]];
    }
  });
  const { config, shapes } = await describeEncoder(await filesOf(join(PROJECTORS, "idefics3")));
  expect(await describeEncoder(older)).toMatchObject({
    config,
    shapes,
    processor: { size: { longest_edge: 224 } },
  });
});

test.each([
  [{ "clip.projector_type": "pixtral" }, failure("unsupported-architecture", 'of the type "pixtral"')],
  [{ "clip.projector_type": "gemma3" }, failure("invalid-config", "another model's image encoder")],
  [{ "clip.projector_type": undefined }, failure("invalid-config", "clip.projector_type")],
  [{ "clip.use_gelu": undefined }, failure("invalid-config", "clip.use_gelu")],
  [{ "clip.vision.patch_size": 0 }, failure("invalid-config", "clip.vision.patch_size")],
  [{ "clip.vision.block_count": 1 }, failure("invalid-tensor", "v.blk.1.")],
  [
    ({ tensors }) => Object.assign(tensors["mm.model.fc.weight"], { shape: [48, 64] }),
    failure("invalid-config", "48 values a token, not 24"),
  ],
  [
    ({ tensors }) => Object.assign(tensors, { "v.pre_ln.weight": tensors["v.post_ln.weight"] }),
    failure("invalid-tensor", "v.pre_ln.weight"),
  ],
])("a file that does not fit is refused by name: %#", async (change, expected) => {
  const opening = (await withChanged("idefics3", change)).projector.open();
  await expect(opening).rejects.toMatchObject(expected);
  await expect(opening).rejects.toThrow(MMPROJ);
});

test.each(["qwen35", "llama"])("beside %s it is refused with the remedy", async (name) => {
  const { projector } = await withChanged("idefics3", {}, pathOf(name));
  expect(projector.isSupported).toBe(false);
  await expect(projector.open()).rejects.toMatchObject(failure("unsupported-architecture", MMPROJ));
  await expect(projector.open()).rejects.toThrow("load the model's safetensors");
});

test("an adapter for another encoder leaves the text model, and is refused when the encoder is read", async () => {
  const adapter = await readAdapter(await openFolderSource(join(PROJECTORS, "idefics3", "adapter")));
  const shallower = await withChanged("idefics3", ({ tensors }) => {
    for (const name of Object.keys(tensors)) if (name.startsWith("v.blk.1.")) delete tensors[name];
  });
  const adapted = await applyAdapter(shallower, adapter);
  const { checkpoint, catalogOf } = await adapted.readTensors(await adapted.files.readJson("config.json"));
  expect(catalogOf(checkpoint).get("model.layers.0.self_attn.q_proj.weight").adapted).toBeDefined();
  const { catalog } = await describeEncoder(adapted);
  expect(catalog.get("model.vision_model.post_layernorm.weight").adapted).toThrow(
    /encoder\.layers\.1\..*another base/,
  );
});
