/**
 * Models know one form of checkpoint: unquantised, under transformers' names. This folder presents
 * pre-quantised and MLX checkpoints in that form, as a catalog whose entries say how to read themselves.
 */
import { Fields, type Json } from "../../fields.ts";
import type { Catalog, CatalogEntry } from "../../graph/scope.ts";
import type { Checkpoint } from "../types.ts";
import { undoMlxNames } from "./mlx-names.ts";

/** The section of config.json that describes the checkpoint's quantisation, if it has one. */
export function findQuantization(values: Json): Fields | undefined {
  const config = new Fields(values, "config.json");
  return [config, config.section("text_config")]
    .flatMap((holder) => [holder.section("quantization"), holder.section("quantization_config")])
    .find((section) => !section.isEmpty);
}

/** Returns a function that makes the catalog. An unsupported quantisation is refused before any header is fetched. */
export async function catalogReader(values: Json): Promise<(checkpoint: Checkpoint) => Catalog> {
  const quantization = findQuantization(values);
  if (!quantization) return undoMlxNames;
  const { readQuantization } = await import("./readers.ts");
  const entriesOf = readQuantization(quantization);
  return (checkpoint) =>
    undoMlxNames(new Map<string, CatalogEntry>([...checkpoint, ...entriesOf(checkpoint)]));
}
