/** The task of a `ForSequenceClassification` checkpoint. With a single label it is a cross-encoder, and reranks too. */
import { ShaderLMError } from "../../error.ts";
import { anArray, aString, integerFrom } from "../../fields.ts";
import { embeddingTables } from "../../graph/inputs.ts";
import { weightsIn } from "../../graph/weight.ts";
import type { ScoreInput } from "../../protocol/backend.ts";
import { documentEncoder, type Encoded } from "../../text/documents.ts";
import { chatTask } from "../chat/task.ts";
import { embedHandler } from "../embed/embed.ts";
import { embedTask } from "../embed/task.ts";
import { readModules, readTextSettings, type TextSettings } from "../pooling/modules.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import { type BuildHead, pooledContextLength, poolingStages, withStandInHead } from "../pooling/stages.ts";
import type { Handlers, Model, Task } from "../task.ts";
import { readLabels } from "./labels.ts";
import { promptEncoder } from "./prompt.ts";
import { rerankHandler } from "./rerank.ts";
import { type ChatTask, maxTokensWithChat, withChat } from "./with-chat.ts";

const NOT_AN_EMBEDDER =
  "This model was trained with a classification head, which embeddings leave out, so their distances mean little. Use engine.rerank or engine.classify.";

const isMissingTensor = (error: unknown): error is ShaderLMError =>
  error instanceof ShaderLMError && error.code === "missing-tensor";

export async function classifierTask(model: Model): Promise<Task> {
  // A decoder has a language-model head too if that is tied to its embedding.
  const chat = model.isEncoder
    ? undefined
    : await chatTask(model).catch((error) => (isMissingTensor(error) ? undefined : Promise.reject(error)));
  let reason = "it was not stored with the cached model, and the network is away";
  try {
    const task = await withHead(model, chat);
    if (await canReadHead(model, task)) return chat ? withChat(task, chat) : task;
  } catch (error) {
    if (!isMissingTensor(error) || !(chat || model.isEncoder)) throw error;
    reason = error.message.replace(/^The (.*)\.$/, "the $1");
  }
  // A tensor that the encoder itself lacks fails this too.
  const task = chat ?? (await embedTask({ ...model, modules: undefined }));
  const message = `The classification head cannot be loaded: ${reason}. This is now ${task.description}.`;
  model.onWarning?.({ code: "unused-head", message });
  return task;
}

async function withHead(
  model: Model,
  chat?: ChatTask,
): Promise<Task<string, PoolingRunner<"score" | "embed">>> {
  const { source, config } = model;
  const settings = await readTextSettings(model);
  await readModules(model, { pattern: /^$/, words: "and no other module" });
  const labels = readLabels(config);
  const checkpoint = withStandInHead(model.checkpoint);
  const traced = model.trace(checkpoint, { tokenTypes: givesTokenTypes(settings) });
  const maxTokens = chat
    ? maxTokensWithChat(chat, settings.maxTokens)
    : pooledContextLength(model, traced, settings.maxTokens);
  const heads: Record<"score" | "embed", BuildHead> = {
    score: (g, hiddenStates) =>
      (model.classify as NonNullable<Model["classify"]>)(g, { hiddenStates, labelCount: labels.count }),
    embed: (g, hiddenStates) => g.pool(hiddenStates, ["mean"]),
  };
  const { widths, ...stages } = poolingStages(traced, heads, maxTokens);
  const reranks = labels.count === 1;
  // transformers scores a decoder at its last token that is not padding.
  const padding = model.isEncoder ? undefined : config.optional("pad_token_id", integerFrom(-1));
  function unpadded(encoded: Encoded): Encoded {
    const last = encoded.ids.findLastIndex((id) => id !== padding);
    return last === encoded.ids.length - 1 ? encoded : { ids: encoded.ids.slice(0, Math.max(last, 0) + 1) };
  }

  return {
    description: reranks ? "a reranker" : `a classifier with ${labels.count} labels`,
    capabilities: reranks ? ["rerank", "classify"] : ["classify"],
    weights: { source, checkpoint },
    ...stages,
    async createHandlers({ text, inTurn }) {
      const { prompt } = settings;
      const encoder = documentEncoder(text.tokenizer, { ...settings, maxTokens });
      const inPrompt = promptEncoder(model, { ...settings, maxTokens }, text);
      const encode = ([first, second]: ScoreInput) =>
        unpadded(
          second === undefined
            ? encoder.text(prompt + first)
            : (inPrompt?.(first, second) ?? encoder.pair(prompt + first, second)),
        );
      const embed = embedHandler({ maxTokens, width: widths.embed }, encoder, inTurn);
      let hasWarned = false;
      const handlers: Handlers = {
        async classify(inputs, { signal }) {
          const { rows, tokenCount } = await inTurn(
            (runner) => runner.run("score", { inputs, encode, signal }),
            signal,
          );
          return { results: rows.map(labels.describe), tokenCount };
        },
        embed(job, context) {
          if (!hasWarned) context.onEvent?.({ code: "unused-head", message: NOT_AN_EMBEDDER });
          hasWarned = true;
          return embed(job, context);
        },
      };
      return reranks ? { ...handlers, rerank: rerankHandler((...pair) => encode(pair), inTurn) } : handlers;
    },
  };
}

/** transformers passes token types to the model only if the tokenizer lists them among its outputs, as BERT's does. */
function givesTokenTypes({ tokenizer }: TextSettings): boolean {
  const outputs = tokenizer.optional("model_input_names", anArray);
  const className = tokenizer.optional("tokenizer_class", aString) ?? "";
  return (
    outputs?.includes("token_type_ids") ?? !/Roberta|DistilBert|MPNet|PreTrained|Backend/.test(className)
  );
}

/** A cache that was filled for embeddings alone holds neither the head nor the second token type. */
async function canReadHead({ source, checkpoint }: Model, { graphs: { stages } }: Task): Promise<boolean> {
  const weights = weightsIn([
    stages.score?.operations,
    embeddingTables(stages.encode?.operations ?? [], "tokenType"),
  ]);
  const tensors = weights.flatMap(({ pieces }) =>
    pieces.flatMap(({ storage }) => checkpoint.get(storage?.values.tensor ?? "") ?? []),
  );
  const readable = await Promise.all(
    tensors.map(({ file, start, end }) => source.canRead?.(file, start, end) ?? true),
  );
  return readable.every(Boolean);
}
