/** Presents an `mmproj` file, a SigLIP encoder and its projection, as the image half of a transformers checkpoint. */
import { LIMITS } from "../../../models/blocks/limits.ts";
import { ShaderLMError } from "../../error.ts";
import { Fields, type Json, numberFrom } from "../../fields.ts";
import type { CatalogEntry } from "../../graph/scope.ts";
import { isStoredType } from "../../graph/storage.ts";
import { storedWeight } from "../../graph/weight.ts";
import type { Source } from "../../sources/source.ts";
import type { Checkpoint, ModelFiles, StoredTensor } from "../types.ts";
import { shortestFloat } from "./file.ts";
import { textFilesFrom } from "./made-files.ts";
import { idOfToken, type ProjectorType, type TextModel, unsupportedProjector } from "./projector-types.ts";
import { readSplits } from "./splits.ts";
import type { Entry } from "./translation.ts";
import { ggmlStorage, READABLE_TYPES } from "./types.ts";
import { minusOne } from "./undo.ts";

/** From GGUF's names of modules to transformers'. */
const TOWER_NAMES: Partial<Record<string, string>> = {
  patch_embd: "embeddings.patch_embedding",
  position_embd: "embeddings.position_embedding",
  post_ln: "post_layernorm",
};
const LAYER_NAMES: Partial<Record<string, string>> = {
  ln1: "layer_norm1",
  ln2: "layer_norm2",
  attn_q: "self_attn.q_proj",
  attn_k: "self_attn.k_proj",
  attn_v: "self_attn.v_proj",
  attn_out: "self_attn.out_proj",
  ffn_up: "mlp.fc1",
  ffn_down: "mlp.fc2",
};
/** Older files have these two the other way round. */
const SWAPPED_NAMES: typeof LAYER_NAMES = { ...LAYER_NAMES, ffn_up: "mlp.fc2", ffn_down: "mlp.fc1" };
const TOWER_TENSOR = /^v\.(?:blk\.(\d+)\.)?(\w+)\.(weight|bias)$/;

const GEMMA_NORM = "mm.soft_emb_norm.weight";
const GEMMA_PROJECTION = "mm.input_projection.weight";
const MAX_IMAGE_SIZE = 8192;

interface ProjectorFile {
  /** The keys of the file, and the image's size in pixels and in patches. */
  readonly settings: Fields;
  readonly imageSize: number;
  readonly side: number;
  idOf(token: string): number | undefined;
}

interface Family {
  readonly tower: string;
  readonly names: Partial<Record<string, string>>;
  /** The tensor that gives the text model's width, and the axis on which it does. */
  readonly projection: readonly [name: string, axis: number];
  read(file: ProjectorFile): { config: Json; processor: Json };
}

const SCALE_FACTOR = "clip.vision.projector.scale_factor";
const LONGEST_EDGE = "clip.vision.preproc_image_size";

const FAMILIES: Record<ProjectorType, Family> = {
  idefics3: {
    tower: "model.vision_model",
    names: { "mm.model.fc.weight": "model.connector.modality_projection.proj.weight" },
    projection: ["mm.model.fc.weight", 0],
    read({ settings, imageSize, side, idOf }) {
      // Older files lack the longest edge. Every published model has four tiles along it.
      const own = settings.withDefaults({ [LONGEST_EDGE]: 4 * imageSize });
      return {
        config: { scale_factor: own.count(SCALE_FACTOR, side), image_token_id: idOf("<image>") ?? 0 },
        processor: {
          size: { longest_edge: own.count(LONGEST_EDGE, MAX_IMAGE_SIZE) },
          max_image_size: { longest_edge: imageSize },
          resample: 1,
          do_image_splitting: true,
        },
      };
    },
  },
  gemma3: {
    tower: "vision_tower.vision_model",
    names: {
      [GEMMA_NORM]: "multi_modal_projector.mm_soft_emb_norm.weight",
      [GEMMA_PROJECTION]: "multi_modal_projector.mm_input_projection_weight",
    },
    projection: [GEMMA_PROJECTION, 1],
    read({ settings, imageSize, side, idOf }) {
      const blockSize = settings.withDefaults({ [SCALE_FACTOR]: 4 }).count(SCALE_FACTOR, side);
      if (side % blockSize !== 0)
        throw settings.invalid(SCALE_FACTOR, `a divisor of the ${side} patches a side`);
      return {
        // Some files end their vocabulary just before this token. Its embedding is never used, so padding stands in.
        config: {
          mm_tokens_per_image: (side / blockSize) ** 2,
          image_token_index: idOf("<image_soft_token>") ?? 0,
        },
        processor: { size: { width: imageSize, height: imageSize }, resample: 2 },
      };
    },
  },
};

export async function openProjector(
  source: Source,
  { path, type, model }: { path: string; type: ProjectorType; model: TextModel },
): Promise<ModelFiles> {
  const name = `${path} of ${source.name}`;
  const { metadata, tensors } = await readSplits(source, [path]);
  const settings = new Fields(metadata, name);
  const ownType = settings
    .withAliases({ "clip.projector_type": "clip.vision.projector_type" })
    .text("clip.projector_type");
  if (!Object.hasOwn(FAMILIES, ownType))
    throw unsupportedProjector(name, `of the type ${JSON.stringify(ownType.slice(0, 40))}`);

  const family = FAMILIES[type];
  const [projection, axis] = family.projection;
  const hiddenSize = model.metadata[`${model.metadata["general.architecture"]}.embedding_length`];
  const width = tensors.get(projection)?.shape[axis] ?? hiddenSize;
  if (ownType !== type || width !== hiddenSize) {
    const problem =
      ownType === type ? `gives ${width} values a token, not ${hiddenSize}` : `is for ${ownType}`;
    const message = `${name} is another model's image encoder: it ${problem}. Put the mmproj of ${model.name} beside it, and load it again.`;
    throw new ShaderLMError("invalid-config", message);
  }

  const encoder = readEncoder(settings);
  const { checkpoint, entries } = renamed(tensors, { name, family, encoder });
  const { image_size: imageSize, patch_size: patchSize } = encoder;
  const idOf = (token: string) => idOfToken(model.metadata, token);
  const { config, processor } = family.read({
    settings,
    imageSize,
    side: Math.floor(imageSize / patchSize),
    idOf,
  });
  // The converter writes a default where config.json leaves this size out, so the size is taken from the tensor.
  const intermediate_size = checkpoint.get(`${family.tower}.encoder.layers.0.mlp.fc1.weight`)?.shape[0];
  const channels = (key: string) =>
    settings.list(key, (list, index) => shortestFloat(list.required(index, numberFrom(-255, 255))));
  const files: Record<string, Json> = {
    "config.json": {
      ...config,
      model_type: type,
      vision_config: { ...encoder, intermediate_size },
      text_config: { hidden_size: hiddenSize },
    },
    "preprocessor_config.json": {
      ...processor,
      image_mean: channels("clip.vision.image_mean"),
      image_std: channels("clip.vision.image_std"),
    },
  };
  return {
    source,
    isGguf: true,
    files: textFilesFrom(name, async (file) => files[file]),
    readTensors: async () => ({
      checkpoint,
      catalogOf: (named) => new Map<string, CatalogEntry>([...named, ...entries]),
    }),
  };
}

/** As transformers' `vision_config`. */
function readEncoder(settings: Fields) {
  const imageSize = settings.count("clip.vision.image_size", MAX_IMAGE_SIZE);
  if (!settings.is("clip.use_gelu", true))
    throw settings.invalid("clip.use_gelu", "true, as SigLIP has GELU");
  return {
    image_size: imageSize,
    patch_size: settings.count("clip.vision.patch_size", imageSize),
    hidden_size: settings.count("clip.vision.embedding_length", LIMITS.width),
    num_hidden_layers: settings.count("clip.vision.block_count", LIMITS.layers),
    num_attention_heads: settings.count("clip.vision.attention.head_count", LIMITS.width),
    layer_norm_eps: shortestFloat(settings.positive("clip.vision.attention.layer_norm_epsilon")),
    hidden_act: "gelu_pytorch_tanh",
  };
}

/** The tensors under transformers' names, and an entry for each that is not plain floats as transformers has them. */
function renamed(
  tensors: Checkpoint,
  { name, family, encoder }: { name: string; family: Family; encoder: ReturnType<typeof readEncoder> },
) {
  const inputsOfUp = tensors.get("v.blk.0.ffn_up.weight")?.shape[1] ?? encoder.hidden_size;
  const layerNames = inputsOfUp === encoder.hidden_size ? LAYER_NAMES : SWAPPED_NAMES;
  function nameOf(storedName: string): string | undefined {
    const [, layer, module = "", suffix] = TOWER_TENSOR.exec(storedName) ?? [];
    const table = !suffix ? family.names : layer ? layerNames : TOWER_NAMES;
    const key = suffix ? module : storedName;
    if (!Object.hasOwn(table, key) || Number(layer) >= encoder.num_hidden_layers) return undefined;
    return suffix
      ? `${family.tower}.${layer ? `encoder.layers.${layer}.` : ""}${table[key]}.${suffix}`
      : table[key];
  }

  const checkpoint = new Map<string, StoredTensor>();
  const entries = new Map<string, Entry>();
  for (const [storedName, tensor] of tensors) {
    const { dtype, shape } = tensor;
    const refuse = (problem: string) =>
      new ShaderLMError("invalid-tensor", `Tensor "${storedName.slice(0, 80)}" of ${name} ${problem}.`);
    const own = nameOf(storedName);
    if (!own) throw refuse("has no place in the image encoder");
    const isLinear = shape.length === 2 && ![GEMMA_PROJECTION, "v.position_embd.weight"].includes(storedName);
    if (!isStoredType(dtype) && !(isLinear && READABLE_TYPES.includes(dtype)))
      throw refuse(`is ${dtype}, which cannot be read there. Use the mmproj of F16, BF16 or Q8_0`);
    checkpoint.set(own, tensor);
    const entry: Entry = {
      dtype,
      shape,
      recipe: (extent) => storedWeight(ggmlStorage(own, dtype, extent.rows), extent),
    };
    if (storedName === GEMMA_NORM) entries.set(own, minusOne(entry, storedName));
    else if (!isStoredType(dtype)) entries.set(own, entry);
  }
  return { checkpoint, entries };
}
