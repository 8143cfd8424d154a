/** Reads a model's config and headers, and chooses its task. All tasks but chat are imported on demand. */
import { readArchitecture } from "../../models/index.ts";
import { catalogReader, findQuantization } from "../checkpoint/quantized/index.ts";
import { readCheckpoint } from "../checkpoint/safetensors.ts";
import { addQuantizationHints } from "../compiler/quantization-hints.ts";
import { ShaderLMError } from "../error.ts";
import { aString, Fields } from "../fields.ts";
import { Graph, Scope } from "../graph/index.ts";
import type { Trace, Traced } from "../protocol/trace.ts";
import type { Source } from "../sources/source.ts";
import { readJson, readText } from "../sources/text-files.ts";
import { chatTask } from "./chat/task.ts";
import type { Model, Task } from "./task.ts";

const TASKS = {
  chat: async () => chatTask,
  embed: async () => (await import("./embed/task.ts")).embedTask,
};

export interface TaskOptions {
  readonly contextLength?: number;
  /** A user's architecture, in place of the one that the config names. */
  readonly trace?: Trace;
}

export async function readTask(source: Source, options: TaskOptions = {}): Promise<Task> {
  const config = await readJson(source, "config.json");
  if (!config) throw new ShaderLMError("model-not-found", `${source.name} has no config.json.`);
  // A config that cannot run is refused before any header is fetched.
  const architecture = options.trace ?? (await readArchitecture(config));
  const catalogOf = await catalogReader(config);
  const [checkpoint, modules] = await Promise.all([readCheckpoint(source), readText(source, "modules.json")]);
  const files = { source, config, checkpoint, modules, contextLength: options.contextLength };

  if (typeof architecture === "function") {
    const traced = withQuantizationHints(await architecture({ config, checkpoint }));
    return (await TASKS[traced.isEncoder ? "embed" : "chat"]())({ ...files, trace: () => traced });
  }
  const { name, maxPositions, isEncoder, build } = architecture;
  const trace: Model["trace"] = (named) => {
    const graph = new Graph();
    const output = build(graph, new Scope(catalogOf(named)));
    return withQuantizationHints({
      architecture: name,
      maxPositions,
      isEncoder,
      operations: graph.operations,
      output,
    });
  };
  const model = { ...files, trace };
  return (await TASKS[isEncoder ? "embed" : chooseForDecoder(model)]())(model);
}

const withQuantizationHints = (traced: Traced): Traced => ({
  ...traced,
  operations: addQuantizationHints(traced.operations),
});

function chooseForDecoder({ config, checkpoint, modules }: Model): keyof typeof TASKS {
  const [className] = new Fields(config, "config.json").list("architectures", (names, index) =>
    names.required(index, aString),
  );
  if (modules === undefined) return "chat";
  if (className && !/ForCausalLM|ForConditionalGeneration|LMHead/.test(className)) return "embed";
  // Qwen3-Embedding's config names a language model, but its checkpoint has no head, and so no prefix.
  // Quantised embedders regain the prefix, so for those modules.json decides.
  const hasPrefix = [...checkpoint.keys()].some((name) =>
    /^(model|language_model\.model|transformer)\./.test(name),
  );
  return hasPrefix && !findQuantization(config) ? "chat" : "embed";
}
