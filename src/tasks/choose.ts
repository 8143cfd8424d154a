/** Reads a model's config and headers, and chooses its task. All tasks but chat are imported on demand. */
import { readArchitecture } from "../../models/index.ts";
import { findQuantization } from "../checkpoint/quantized/index.ts";
import type { ModelFiles } from "../checkpoint/types.ts";
import { addQuantizationHints } from "../compiler/quantization-hints.ts";
import { ShaderLMError } from "../error.ts";
import { aString, Fields, rule } from "../fields.ts";
import { Graph, Scope } from "../graph/index.ts";
import type { Trace, Traced } from "../protocol/trace.ts";
import type { TextFiles } from "../text/files.ts";
import { chatTask } from "./chat/task.ts";
import { isQwen3Reranker, type Model, type Task, type VisionPlan } from "./task.ts";

const TASKS = {
  chat: async () => chatTask,
  embed: async () => (await import("./embed/task.ts")).embedTask,
  classify: async () => (await import("./score/classifier.ts")).classifierTask,
  judge: async () => (await import("./score/judge.ts")).judgeTask,
  transcribe: async () => (await import("./transcribe/task.ts")).transcribeTask,
};

export interface TaskOptions
  extends Partial<Pick<Model, "contextLength" | "onWarning" | "openImageReader" | "onEvent">> {
  /** A user's architecture, in place of the one that the config names. */
  readonly trace?: Trace;
  readonly chatTemplate?: string;
}

/** For the option `vision`: the plan of the image encoder, and the task with room left for it in a memory limit. */
export async function withVision(
  task: Task,
  modelFiles: ModelFiles,
  { maxMemoryBytes }: { maxMemoryBytes?: number },
): Promise<{ task: Task; vision: VisionPlan }> {
  const vision = await (task.planVision?.() ??
    (await import("./chat/images/refuse.ts")).refuseImages(modelFiles, "invalid-option"));
  if (!maxMemoryBytes) return { task, vision };
  const { minChunkTokens, gpuBytes: reservedBytes } = vision;
  return { task: { ...task, graphs: { ...task.graphs, minChunkTokens, reservedBytes } }, vision };
}

/** `files` are those that the task reads, which hold the caller's chat template if there is one. */
export async function readTask(
  modelFiles: ModelFiles,
  options: TaskOptions = {},
): Promise<Task & { files: TextFiles }> {
  const { source, projector } = modelFiles;
  const { contextLength, chatTemplate, onWarning, openImageReader, onEvent } = options;
  const own = chatTemplate === undefined ? undefined : await import("./chat/own-template.ts");
  const files = own?.withTemplate(modelFiles.files, chatTemplate as string) ?? modelFiles.files;
  if (options.trace && modelFiles.isGguf)
    throw new ShaderLMError(
      "invalid-option",
      `"architecture" needs safetensors, but ${source.name} is GGUF.`,
    );
  const values = await files.readJson("config.json");
  if (!values) throw new ShaderLMError("model-not-found", `${source.name} has no config.json.`);
  // A config that cannot run is refused before any header is fetched.
  const architecture = options.trace ?? (await readArchitecture(values));
  const [{ checkpoint: stored, catalogOf }, modules] = await Promise.all([
    modelFiles.readTensors(values),
    files.readText("modules.json"),
  ]);
  const mayHoldCopy =
    typeof architecture !== "function" &&
    architecture.isTied &&
    [...stored.keys()].some((name) => /lm_head\.|^proj_out\./.test(name));
  const checkpoint = mayHoldCopy
    ? await (await import("../checkpoint/tied-head.ts")).withoutCopiedHead(stored, { source, onWarning })
    : stored;
  const config = new Fields(values, "config.json");
  const known = {
    source,
    files,
    config,
    checkpoint,
    catalogOf,
    modules,
    contextLength,
    onWarning,
    projector,
    openImageReader,
    onEvent,
  };
  async function taskOf(name: keyof typeof TASKS, model: Model) {
    const task: Task = await (await TASKS[name]())(model);
    own?.checkTakesTemplate(task, model);
    return { ...task, files };
  }

  if (typeof architecture === "function") {
    const traced = withQuantizationHints(await architecture({ config: values, checkpoint }));
    return taskOf(traced.isEncoder ? "embed" : "chat", {
      ...known,
      isEncoder: traced.isEncoder,
      trace: () => traced,
    });
  }
  const { name, maxPositions, isEncoder } = architecture;
  const model: Model = {
    ...known,
    isEncoder,
    trace(named, buildOptions) {
      const graph = new Graph();
      const output = architecture.build(graph, new Scope(catalogOf(named)), buildOptions);
      return withQuantizationHints({
        architecture: name,
        maxPositions,
        isEncoder,
        operations: graph.operations,
        output,
      });
    },
    classify: (g, input) => architecture.classify(g, new Scope(catalogOf(checkpoint)), input),
  };
  return taskOf(chooseTask(model, { isQuantized: !!findQuantization(values) }), model);
}

const withQuantizationHints = (traced: Traced): Traced => ({
  ...traced,
  operations: addQuantizationHints(traced.operations),
});

const someNames = rule<string | string[]>("a list of names", (value) =>
  [value].flat().every(aString.accepts),
);

/** The class in config.json's `architectures` decides, with sentence-transformers' modules.json where it cannot. */
function chooseTask(model: Model, { isQuantized }: { isQuantized: boolean }): keyof typeof TASKS {
  const { config, checkpoint, isEncoder, modules = "" } = model;
  if (config.is("model_type", "whisper")) return "transcribe";
  const [className = "ForCausalLM"] = [config.optional("architectures", someNames) ?? []].flat();
  // An embedder may keep the config, or the name, of the model that it was trained from.
  const pools = modules.includes("Pooling");
  if (className.endsWith("ForSequenceClassification") && !pools) return "classify";
  if (isEncoder) return "embed";
  if (modules.includes("LogitScore") || (isQwen3Reranker(model) && !pools)) return "judge";
  if (!modules) return "chat";
  if (!/ForCausalLM|ForConditionalGeneration|LMHead/.test(className)) return "embed";
  // Qwen3-Embedding's config names a language model, but its checkpoint has no head, and so no prefix.
  // Quantised embedders regain the prefix, so detect them by modules.json.
  const hasPrefix = [...checkpoint.keys()].some((name) =>
    /^(model|language_model\.model|transformer)\./.test(name),
  );
  return hasPrefix && !isQuantized ? "chat" : "embed";
}
