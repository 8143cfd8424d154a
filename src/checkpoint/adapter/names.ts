/**
 * An adapter names tensors as the trainer's model held them in memory, and a base as its files do. The two differ by
 * wrappers, by the version of transformers and by how experts are stored. A plain name is the same for all of them.
 */
import { EMBEDDING_PREFIX, HEAD_PREFIX } from "../table-names.ts";

const WRAPPERS =
  /^((base_model|model|language_model|text_model|transformer|bert|roberta|distilbert|mpnet)\.)+/;

const SPELLINGS: readonly (readonly [RegExp, string])[] = [
  [WRAPPERS, ""],
  [/^((vision_tower|vision_model|visual)\.)+/, "vision_tower."],
  [/\.block_sparse_moe\./, ".mlp."],
  [/\.router\.layer\./, ".router."],
  [/\.mlp\.input_linear\.weight$/, ".mlp.experts.gate_up_proj"],
  [/\.mlp\.output_linear\.weight$/, ".mlp.experts.down_proj"],
  [/\.w1\./, ".gate_proj."],
  [/\.w3\./, ".up_proj."],
  [/\.w2\./, ".down_proj."],
  [/\.self_attn\.g_proj\./, ".self_attn.gate_proj."],
  [EMBEDDING_PREFIX, "embed_tokens."],
  [HEAD_PREFIX, "lm_head."],
  [/\.gamma$/, ".weight"],
  [/\.beta$/, ".bias"],
];

export const plainName = (name: string): string =>
  SPELLINGS.reduce((text, spelling) => text.replace(...spelling), name);

export const EMBEDDING = "embed_tokens.weight";
export const HEAD = "lm_head.weight";
/** The tensors with a row for each token. */
export const TOKEN_TABLES = [
  EMBEDDING,
  HEAD,
  "embeddings.word_embeddings.weight",
  "embeddings.tok_embeddings.weight",
];
/** A classifier's head, which its base need not have. */
export const CLASSIFIER = /^(score|classifier|pre_classifier)\./;
/** The image encoder, and its projection to the text model. */
export const IMAGE_ENCODER = /^(vision_|multi_modal_|connector\.|embed_vision\.)/;
/** The parts of a multimodal model that are never run. */
export const NEVER_RUN = /^(audio_|embed_audio\.|mtp\.)/;

export const STACKED_EXPERTS = /\.experts\.(gate_up|down)_proj$/;
const ONE_EXPERT = /^(.+\.experts)\.(\d+)\.(gate|up|down)_proj\.weight$/;

/** Where a matrix lies in the stack of its experts. For any other matrix, or a whole stack, `stack` is its name. */
export interface Place {
  readonly stack: string;
  readonly expert?: number;
  /** In a stack, each expert's gate (0) lies above its up projection (1). */
  readonly half?: number;
}

export function placeOf(name: string): Place {
  const [, block, expert, projection] = ONE_EXPERT.exec(name) ?? [];
  if (!block) return { stack: name };
  if (projection === "down") return { stack: `${block}.down_proj`, expert: Number(expert) };
  return { stack: `${block}.gate_up_proj`, expert: Number(expert), half: projection === "up" ? 1 : 0 };
}
