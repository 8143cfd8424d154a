/** Published models for tests, downloaded once into a folder outside the checkout. */

import { constants, existsSync } from "node:fs";
import { mkdir, open, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { readCheckpoint } from "../../src/checkpoint/safetensors.ts";
import { parseLocation } from "../../src/sources/location.ts";
import type { Source } from "../../src/sources/source.ts";
import { webHost } from "../../src/sources/url-source.ts";

const SMALL_FILES = [
  "config.json",
  "generation_config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
  "chat_template.json",
  "preprocessor_config.json",
  "processor_config.json",
  "modules.json",
  "vocab.txt",
  "1_Pooling/config.json",
  "2_Dense/config.json",
  "2_Dense/model.safetensors",
  "sentence_bert_config.json",
  "config_sentence_transformers.json",
];
const SINGLE_FILE = "model.safetensors";
const INDEX_FILE = "model.safetensors.index.json";
const PIECE_BYTES = 32 * 1024 * 1024;

export const TEST_CACHE = process.env.SHADERLM_TEST_CACHE || join(homedir(), ".cache", "shaderlm-tests");

/** Opens a model's main branch without the Hub's API: a caching proxy may name a commit that it cannot list. */
export async function openPublished(id: string): Promise<Source> {
  const options = { hubUrl: process.env.HF_ENDPOINT || undefined, accessToken: process.env.HF_TOKEN };
  const source = webHost(parseLocation(id, options), options).at({});
  await source.expectModel();
  return source;
}

/** The folder that holds the model with this Hub id. A download that was cut goes on where it stopped. */
export async function cachedModel(id: string): Promise<string> {
  const folder = join(TEST_CACHE, id);
  // One of these two comes last, so it shows that all the rest is there.
  if (existsSync(join(folder, SINGLE_FILE)) || existsSync(join(folder, INDEX_FILE))) return folder;

  console.log(`Downloading ${id} into ${folder}`);
  const source = await openPublished(id);
  const weights = new Set([...(await readCheckpoint(source)).values()].map(({ file }) => file));
  for (const path of [...SMALL_FILES, ...weights, INDEX_FILE])
    await download(source, path, join(folder, path));
  return folder;
}

/** Two test processes may do this at once: both write the same bytes to the same places, with no gaps. */
async function download(source: Source, path: string, target: string): Promise<void> {
  if (existsSync(target)) return;
  const size = await source.sizeOf(path);
  if (size === undefined) return;
  await mkdir(dirname(target), { recursive: true });
  const partial = `${target}.${size}.partial`;
  const file = await open(partial, constants.O_RDWR | constants.O_CREAT);
  try {
    for (let start = (await file.stat()).size; start < size && !existsSync(target); ) {
      const piece = await source.readRange(path, start, Math.min(start + PIECE_BYTES, size));
      start += (await file.write(piece, 0, piece.length, start)).bytesWritten;
    }
  } finally {
    await file.close();
  }
  if (existsSync(target)) return;
  await rename(partial, target).catch((error) => {
    if (!existsSync(target)) throw error;
  });
}
