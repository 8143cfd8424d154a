/** Reads a model through the cache as a load does, but into hashes and not onto a GPU. Runs in Node and in pages. */
import { readCheckpoint } from "../../../checkpoint/safetensors.ts";
import { checkedSource } from "../../checked-source.ts";
import { withRecovery } from "../../recover.ts";
import { sha256 } from "../../sha256.ts";
import { createSha256 as inJavaScript } from "../../streaming-sha256.ts";
import { setRetryPolicy } from "../../testing/retry-policy.ts";
import { readJson, readText, textFilesOf } from "../../text-files.ts";
import { openUrlSource } from "../../url-source.ts";
import { openCachedSource } from "../open.ts";

const READ_BYTES = 16 * 2 ** 20;
const READERS = 6;

/** `content` stands for all that was read. Tensors whose names begin with "vision" are left out. */
export async function readSource(source, options = {}) {
  const { onProgress, onSource, onWarning, chooseTensors = (checkpoint) => checkpoint } = options;
  onSource?.(source);
  const { download } = source;
  const texts = [
    await readJson(source, "config.json"),
    await readJson(source, "tokenizer.json"),
    await readText(source, "chat_template.jinja"),
  ];
  const reads = [...(await chooseTensors(await readCheckpoint(source), { source, onWarning }))]
    .filter(([name]) => !name.startsWith("vision"))
    .flatMap(([, { file, start, end }]) =>
      Array.from({ length: Math.ceil((end - start) / READ_BYTES) }, (_, index) => ({
        file,
        start: start + index * READ_BYTES,
        end: Math.min(end, start + (index + 1) * READ_BYTES),
      })),
    );
  const reader = (await download?.plan(reads)) ?? source;
  download?.keepSmallFiles?.();

  const hashes = [];
  let [next, loadedBytes] = [0, 0];
  const read = async () => {
    const buffer = new Uint8Array(Math.max(...reads.map(({ start, end }) => end - start)));
    while (next < reads.length) {
      const index = next++;
      const { file, start, end } = reads[index];
      hashes[index] = await sha256(await reader.readRange(file, start, end, buffer));
      loadedBytes += end - start;
      onProgress?.(loadedBytes);
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  await reader.verify?.();
  await download?.finish?.();
  return {
    content: await sha256(JSON.stringify([texts, hashes])),
    isCached: download?.cachedBytes === loadedBytes,
  };
}

/** Returns a function that reads what `readSource` leaves out, as the first image does, and gives its hash. */
export async function encoderReader(source, { alsoUnder } = {}) {
  const { download } = source;
  const files = textFilesOf(source);
  const prefixes = alsoUnder ? ["", alsoUnder] : [""];
  const own = [...(await readCheckpoint(source))].filter(([name]) => name.startsWith("vision"));
  const reads = prefixes.flatMap((prefix) =>
    own.map(([, range]) => ({ ...range, file: prefix + range.file })),
  );
  return async ({ isFinished = true } = {}) => {
    await download?.resume?.();
    const parts = [await files.readJson("processor_config.json")];
    for (const prefix of prefixes) parts.push(await files.readJson(`${prefix}preprocessor_config.json`));
    const reader = (await download?.plan(reads)) ?? source;
    for (const { file, start, end } of reads)
      parts.push(await sha256(await reader.readRange(file, start, end)));
    await reader.verify?.();
    if (isFinished) await download?.finish?.();
    source.close?.();
    return sha256(JSON.stringify(parts));
  };
}

export async function readModel(location, openStore, options = {}) {
  setRetryPolicy(options.policy);
  const warnings = [];
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, options.signal ?? done.signal]);
  const onWarning = ({ code }) => warnings.push(code);
  const { cache = true, read = readSource, createSha256 = async () => inJavaScript() } = options;
  const open = async (signal, recovery) => {
    const all = { ...options, signal, onWarning, createSha256, recovery };
    const source = cache && (await openCachedSource(location, openStore, all));
    return source || checkedSource(await openUrlSource(location, all), createSha256);
  };
  try {
    return {
      ...(await withRecovery(open, (source) => read(source, { ...options, onWarning }), signal)),
      warnings,
    };
  } finally {
    if (!options.keepsOpen) done.abort();
  }
}
