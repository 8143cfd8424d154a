/** `shaderlm quantize`: a copy of a checkpoint in MLX's layout, quantised as it would be on load. */
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { parseArgs } from "node:util";
import { PROCESSOR_FILES } from "../checkpoint/adapter/files.ts";
import { withKeys } from "../checkpoint/json-text.ts";
import { findQuantization } from "../checkpoint/quantized/index.ts";
import { ShaderLMError } from "../error.ts";
import { dawnGpu } from "../gpu/dawn.ts";
import { openDevice } from "../gpu/device.ts";
import type { Source } from "../sources/source.ts";
import { readTask } from "../tasks/choose.ts";
import { loadText } from "../text/load.ts";
import { hubFromEnvironment, usageError } from "./arguments.ts";
import { planEncoder } from "./quantize-encoder.ts";
import { isOccupied, placeOf, writeFolder } from "./quantize-folder.ts";
import { mlxKeys, planCheckpoint, watchAdapted } from "./quantize-plan.ts";
import { type Input, inputOf, openInput } from "./quantize-source.ts";
import { type QuantizeOptions, writeCheckpoint } from "./quantize-write.ts";
import { printable, progressBar } from "./terminal.ts";

const USAGE = `Usage: shaderlm quantize <source> <folder> [options]

Writes a smaller copy of a checkpoint, with its tokenizer and any image encoder, that shaderlm and mlx-lm load.

  --adapter SOURCE   a PEFT LoRA adapter to merge into the copy
  --bits N           4 (default) or 8
  --revision NAME    a branch, tag or commit on the Hub
  --overwrite        replace the model that is in <folder>, and all else there

<source> is a Hub id, a URL or a folder, of safetensors or of an adapter that names its base. GGUF is not converted.
HF_TOKEN holds a token for the Hub, and HF_ENDPOINT names a mirror.`;

/** Copied if the source has them. */
const SMALL_FILES = [
  ...["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"],
  ...["tokenizer.model", "vocab.json", "merges.txt", "chat_template.jinja", "chat_template.json"],
  ...["generation_config.json", "LICENSE"],
];

/** What makes a language model a reranker, as sentence-transformers saves it. */
const RERANKER_FILES = [
  ...["modules.json", "1_LogitScore/config.json"],
  ...["sentence_bert_config.json", "config_sentence_transformers.json"],
];

export async function runQuantize(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      adapter: { type: "string" },
      bits: { type: "string", default: "4" },
      revision: { type: "string" },
      overwrite: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const [location, folder] = positionals;
  if (!location || !folder || positionals.length > 2)
    throw usageError("Name a source, and a folder to write.");
  const bits = Number(values.bits);
  if (bits !== 4 && bits !== 8) throw usageError(`--bits takes 4 or 8, not "${values.bits}".`);

  // Signals are caught, so that nothing half-written stays behind.
  const interruption = new AbortController();
  const { signal } = interruption;
  const interrupt = () => interruption.abort(new Error("Interrupted. Nothing was written."));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  const bar = progressBar(process.stderr);
  try {
    const hub = { revision: values.revision, ...hubFromEnvironment(), signal, onWarning: bar.warn };
    const input = await openInput(location, { ...hub, adapter: values.adapter });
    const onProgress = (receivedBytes: number, totalBytes: number) =>
      bar.show({ phase: "weights", receivedBytes, totalBytes, status: "loading" });
    const options = { bits, overwrite: values.overwrite, signal, onProgress } as const;
    const bytes = await quantize(input, folder, options).finally(() => {
      for (const source of input.sources) source.close?.();
    });
    bar.clear();
    console.log(printable(`Wrote ${folder}: ${(bytes / 1e6).toFixed(1)} MB of weights, at ${bits} bits.`));
  } finally {
    bar.clear();
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}

/** Returns the size of the new weights in bytes. The folder appears whole or not at all. */
export async function quantize(
  input: Input | Source,
  folder: string,
  options: QuantizeOptions,
): Promise<number> {
  const { model, sources } = "model" in input ? input : await inputOf(input);
  const { source, files } = model;
  const place = await placeOf(folder);
  // Only a source on the web has `placeOf`.
  for (const { name } of sources.filter((each) => !each.placeOf)) {
    if (`${await placeOf(name)}${sep}`.startsWith(`${place}${sep}`))
      throw usageError(`${folder} holds the source. Name another folder.`);
  }
  // A folder that is in the way is refused before the slow part.
  await isOccupied(place, options);
  const { watched, adapted } = watchAdapted(model);
  const { description, architecture, capabilities, graphs, weights } = await readTask(watched);
  const { checkpoint } = weights;
  const isJudge = capabilities.includes("rerank") && !capabilities.includes("classify");
  const operations = graphs.stages.decode?.operations;
  if (!operations || capabilities.includes("transcribe")) {
    throw new ShaderLMError(
      "unsupported-architecture",
      `${source.name} is ${description}, which mlx-lm does not load.`,
    );
  }
  const config = (await files.readJson("config.json")) ?? {};
  if (findQuantization(config)) {
    const message = `${source.name} is quantised already, and rounding it again would add to its errors.`;
    throw new ShaderLMError("unsupported-config", message);
  }
  // The copy would be useless with a tokenizer that does not load.
  await loadText(files);
  const tensors = planCheckpoint({ architecture, operations, checkpoint, adapted });
  const sees = capabilities.includes("images");
  const encoder = sees ? planEncoder(await model.readTensors(config), architecture) : [];

  return writeFolder(place, options, async (fresh) => {
    for (const file of [
      ...SMALL_FILES,
      ...(isJudge ? RERANKER_FILES : []),
      ...(sees ? PROCESSOR_FILES : []),
    ]) {
      const bytes = await smallFile({ model, sources }, file);
      if (!bytes) continue;
      await mkdir(dirname(join(fresh, file)), { recursive: true });
      await writeFile(join(fresh, file), bytes);
    }
    // A reranker with no modules.json is known only by its name, which the new folder may lack.
    const isNamed = isJudge && !(await files.readText("modules.json"));
    const name = isNamed ? { _name_or_path: "Qwen3-Reranker" } : {};
    const configText = (await files.readText("config.json")) ?? "";
    // mlx-lm would drop a head that differs from a tied embedding.
    const hasHead =
      tensors.some(({ name }) => name.includes("lm_head.")) &&
      tensors.some(({ name }) => /embed_tokens\.|wte\./.test(name));
    const untied = hasHead && config.tie_word_embeddings !== false ? { tie_word_embeddings: false } : {};
    await writeFile(
      join(fresh, "config.json"),
      withKeys(configText, { ...mlxKeys(config, options.bits), ...name, ...untied }),
    );
    const device = await openDevice(await dawnGpu());
    return writeCheckpoint(join(fresh, "model.safetensors"), [...tensors, ...encoder], {
      ...options,
      source,
      checkpoint,
      device,
    }).finally(() => device.destroy());
  });
}

/** With an adapter, a config or a template is the one that a load would use. Other files are copied byte for byte. */
async function smallFile({ model, sources }: Input, path: string): Promise<Uint8Array | string | undefined> {
  if (sources.length > 1 && /\.(json|jinja)$/.test(path)) return model.files.readText(path);
  return (await Promise.all(sources.map((source) => source.readFile(path)))).find(Boolean);
}
