/**
 * Models know one form of checkpoint: unquantised, under transformers' names. This folder presents the
 * others in that form, as a catalog whose entries carry their own recipes.
 */
import { Fields, type Json } from "../../fields.ts";
import type { Catalog, CatalogEntry } from "../../graph/scope.ts";
import type { Checkpoint } from "../types.ts";
import { undoMlxNames } from "./mlx-names.ts";

/** The object of config.json that says how the weights are packed, if they are. */
export function findQuantization(values: Json): Fields | undefined {
  const config = new Fields(values, "config.json");
  return [config, config.section("text_config")]
    .flatMap((holder) => [holder.section("quantization"), holder.section("quantization_config")])
    .find((section) => !section.isEmpty);
}

/** Refuses a quantization that cannot be read, before any header is fetched. */
export async function catalogReader(values: Json): Promise<(checkpoint: Checkpoint) => Catalog> {
  const quantization = findQuantization(values);
  if (!quantization) return undoMlxNames;
  const { readQuantization } = await import("./readers.ts");
  const entriesOf = readQuantization(quantization);
  return (checkpoint) =>
    undoMlxNames(new Map<string, CatalogEntry>([...checkpoint, ...entriesOf(checkpoint)]));
}
