/** Finds where every tensor of a checkpoint is, in one file or in shards, from the headers alone. */
import type { Source } from "../sources/source.ts";
import { readTensors, SINGLE_FILE, withinLimit } from "./safetensors-header.ts";
import type { Checkpoint } from "./types.ts";

export async function readCheckpoint(source: Source): Promise<Checkpoint> {
  // As in transformers, a single file wins over an index.
  const single = await readTensors(source, SINGLE_FILE);
  return single ? withinLimit(source, SINGLE_FILE, single) : (await import("./shards.ts")).readShards(source);
}
