/** The task of an embedding model: a vector for each text, as sentence-transformers gives it. */
import type { PoolingRunner } from "../pooling/runner.ts";
import { pooledContextLength, poolingStages, withDecoderNames } from "../pooling/stages.ts";
import type { Model, Task } from "../task.ts";
import { embedHandler } from "./embed.ts";
import { readSettings } from "./settings.ts";

export async function embedTask(model: Model): Promise<Task<string, PoolingRunner<"embed">>> {
  const { source } = model;
  const checkpoint = withDecoderNames(model.checkpoint);
  const traced = model.trace(checkpoint);
  const settings = await readSettings(source, model.modules);
  const maxTokens = pooledContextLength(model, traced, settings.maxTokens);
  const stages = poolingStages(traced, { embed: (g, hidden) => g.pool(hidden, settings.modes) }, maxTokens);
  const width = stages.graphs.stages.embed?.outputs[0]?.width as number;
  return {
    description: "an embedding model",
    weights: { source, checkpoint },
    ...stages,
    createHandlers: async ({ text, inTurn }) => ({
      embed: embedHandler({ ...settings, maxTokens, width }, text.tokenizer, inTurn),
    }),
  };
}
