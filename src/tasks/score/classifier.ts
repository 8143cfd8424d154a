import { anArray, aString, type Fields, integerFrom } from "../../fields.ts";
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
import { type Handlers, isQwen3Reranker, type Model, type Task } from "../task.ts";
import { headless, isFileFault } from "./headless.ts";
import { readLabels } from "./labels.ts";
import { pairEncoder } from "./prompt.ts";
import { rerankHandler } from "./rerank.ts";
import { type ChatTask, maxTokensWithChat, withChat } from "./with-chat.ts";

const NOT_AN_EMBEDDER =
  "This model was trained with a classification head, which embeddings leave out, so their distances mean little. Use engine.rerank or engine.classify.";

export async function classifierTask(model: Model): Promise<Task> {
  await readModules(model, { pattern: /^$/, words: "and no other module" });
  // A decoder has a language-model head too if that is tied to its embedding.
  const chat =
    model.isEncoder || answersYesOrNo(model)
      ? undefined
      : await chatTask(model).catch((error) => (isFileFault(error) ? undefined : Promise.reject(error)));
  let reason = "It was not stored with the cached model, and there is no network.";
  try {
    const task = await withHead(model, chat);
    if (await canReadHead(model, task)) return chat ? withChat(task, chat) : task;
  } catch (error) {
    if (!isFileFault(error) || !(chat || model.isEncoder)) throw error;
    reason = error.message;
  }
  // If the fault is in the encoder and not in the head, `embedTask` throws it again.
  return headless(model, chat ?? (await embedTask({ ...model, modules: undefined })), reason);
}

async function withHead(
  model: Model,
  chat?: ChatTask,
): Promise<Task<string, PoolingRunner<"score" | "embed">>> {
  const { source, config } = model;
  const settings = await readTextSettings(model);
  const isVerdict = answersYesOrNo(model);
  const labels = readLabels(isVerdict ? config.with({ id2label: { 0: "yes" } }) : config);
  const checkpoint = withStandInHead(model.checkpoint);
  const traced = model.trace(checkpoint, { tokenTypes: givesTokenTypes(settings, config) });
  const maxTokens = chat
    ? maxTokensWithChat(chat, settings.maxTokens)
    : pooledContextLength(model, traced, settings.maxTokens);
  const heads: Record<"score" | "embed", BuildHead> = {
    score(g, hiddenStates) {
      const classify = model.classify as NonNullable<Model["classify"]>;
      const logits = classify(g, { hiddenStates, labelCount: isVerdict ? 2 : labels.count });
      return isVerdict ? g.subtract(g.slice(logits, 0, 1), g.slice(logits, 1, 1)) : logits;
    },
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
      const encoder = documentEncoder(text.tokenizer, {
        ...settings,
        maxTokens,
        vocabularySize: stages.vocabularySize,
      });
      const plain = (first: string, second: string) => encoder.pair(prompt + first, second);
      const encodePair = pairEncoder(model, { ...settings, maxTokens }, { text, plain });
      const encode = ([first, second]: ScoreInput) =>
        unpadded(second === undefined ? encoder.text(prompt + first) : encodePair(first, second));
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

/** Qwen3-Reranker as llama.cpp converts it, with two rows of its output head. The score is their difference. */
function answersYesOrNo(model: Model): boolean {
  if (!isQwen3Reranker(model)) return false;
  const labels = model.config.section("id2label");
  return labels.keys.length === 2 && labels.is("0", "yes") && labels.is("1", "no");
}

/** transformers passes token types to the model only if the tokenizer lists them among its outputs, as BERT's does. */
export function givesTokenTypes({ tokenizer }: TextSettings, config: Fields): boolean {
  const outputs = tokenizer.optional("model_input_names", anArray);
  const className =
    tokenizer.optional("tokenizer_class", aString) ??
    config.optional("tokenizer_class", aString) ??
    config.text("model_type");
  return (
    outputs?.includes("token_type_ids") ?? !/Roberta|DistilBert|MPNet|PreTrained|Backend/i.test(className)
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
  const places = await Promise.all(tensors.map((tensor) => source.placeOf?.(tensor)));
  return !places.includes("unreachable");
}
