/** Reads a model through the cache as a load does, but into hashes and not onto a GPU. Runs in Node and in pages. */
import { readCheckpoint } from "../../../checkpoint/safetensors.ts";
import { sha256 } from "../../sha256.ts";
import { setRetryPolicy } from "../../testing/retry-policy.ts";
import { readJson, readText } from "../../text-files.ts";
import { CachedSource, openCachedSource } from "../cached-source.ts";

const READ_BYTES = 16 * 2 ** 20;
const READERS = 6;

/** `content` stands for all that was read. Tensors whose names begin with "vision" are left out. */
export async function readSource(source, { onProgress = (_loadedBytes) => {} } = {}) {
  const cache = source instanceof CachedSource ? source : undefined;
  const texts = [
    await readJson(source, "config.json"),
    await readJson(source, "tokenizer.json"),
    await readText(source, "chat_template.jinja"),
  ];
  const reads = [...(await readCheckpoint(source))]
    .filter(([name]) => !name.startsWith("vision"))
    .flatMap(([, { file, start, end }]) =>
      Array.from({ length: Math.ceil((end - start) / READ_BYTES) }, (_, index) => ({
        file,
        start: start + index * READ_BYTES,
        end: Math.min(end, start + (index + 1) * READ_BYTES),
      })),
    );
  cache?.keepWeights();
  cache?.keepSmallFiles();

  const hashes = [];
  let [next, loadedBytes] = [0, 0];
  const read = async () => {
    const buffer = new Uint8Array(Math.max(...reads.map(({ start, end }) => end - start)));
    while (next < reads.length) {
      const index = next++;
      const { file, start, end } = reads[index];
      hashes[index] = await sha256(await source.readRange(file, start, end, buffer));
      loadedBytes += end - start;
      onProgress(loadedBytes);
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  await cache?.finish();
  return {
    content: await sha256(JSON.stringify([texts, hashes])),
    isCached: cache?.cachedBytes === loadedBytes,
  };
}

export async function readModel(location, openStore, options = {}) {
  setRetryPolicy(options.policy);
  const warnings = [];
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, options.signal ?? done.signal]);
  const onWarning = ({ code }) => warnings.push(code);
  const source = await openCachedSource(location, openStore, { ...options, signal, onWarning });
  try {
    return { ...(await readSource(source, options)), warnings };
  } finally {
    done.abort();
    source.close?.();
  }
}
