/**
 * Models know one form of checkpoint: unquantised, under transformers' names. This folder presents
 * pre-quantised and MLX checkpoints in that form, as a catalog whose entries say how to read themselves.
 */
import { Fields, type Json } from "../../fields.ts";
import type { CatalogEntry } from "../../graph/scope.ts";
import type { Checkpoint, Tensors } from "../types.ts";

/**
 * Decides whether mlx-names.ts is fetched, so it must match a tensor of each checkpoint that that file changes: those
 * with experts, LFM's dense layers, GPT-2 and Qwen3.5. A false match costs only the fetch.
 */
const MAYBE_MLX = /experts\.[a-z]|switch_mlp|feed_forward\.up_proj|model\.wte|linear_attn/;

/** The section of config.json that describes the checkpoint's quantisation, if it has one. */
export function findQuantization(values: Json): Fields | undefined {
  const config = new Fields(values, "config.json");
  return [config, config.section("text_config")]
    .flatMap((holder) => [holder.section("quantization"), holder.section("quantization_config")])
    .find((section) => !section.isEmpty);
}

/** Reads a checkpoint, with the function that makes its catalog. An unsupported quantisation is refused first. */
export async function withCatalog(
  values: Json,
  read: () => Checkpoint | Promise<Checkpoint>,
): Promise<Tensors> {
  const quantization = findQuantization(values);
  const entriesOf = quantization && (await import("./readers.ts")).readQuantization(quantization);
  const checkpoint = await read();
  const mlx = [...checkpoint.keys()].some((name) => MAYBE_MLX.test(name)) && (await import("./mlx-names.ts"));
  return {
    checkpoint,
    catalogOf(named) {
      const catalog = entriesOf ? new Map<string, CatalogEntry>([...named, ...entriesOf(named)]) : named;
      return mlx ? mlx.undoMlxNames(catalog) : catalog;
    },
  };
}
