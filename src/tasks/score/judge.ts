/**
 * The task of a language model that reranks, as Qwen3-Reranker does. It is asked whether a document answers a query,
 * and the score is the logit of "yes" minus that of "no". Many packed prompts are scored at once, with only
 * those two rows of the output head.
 */
import { Fields } from "../../fields.ts";
import { requireThat } from "../../graph/checks.ts";
import { concatenateRows, sliceRows } from "../../graph/index.ts";
import type { Traced } from "../../protocol/trace.ts";
import { documentEncoder } from "../../text/documents.ts";
import { chatTask } from "../chat/task.ts";
import { readModules, readTextSettings } from "../pooling/modules.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import { type BuildHead, poolingStages, withDecoderPrefix } from "../pooling/stages.ts";
import type { Model, Task } from "../task.ts";
import { headless, isFileFault } from "./headless.ts";
import { pairEncoder } from "./prompt.ts";
import { rerankHandler } from "./rerank.ts";
import { type ChatTask, maxTokensWithChat, withChat } from "./with-chat.ts";

/** The ids of "yes", and of "no" if the score is their difference. */
type Answers = readonly [number, ...number[]];

export async function judgeTask(given: Model): Promise<Task> {
  const checkpoint = withDecoderPrefix(given.checkpoint);
  const traced = given.trace(checkpoint);
  const model = { ...given, checkpoint, trace: () => traced };
  const chat = await chatTask(model);
  try {
    return withChat(await scoringTask(model, { chat, traced }), chat);
  } catch (error) {
    if (isFileFault(error)) return headless(model, chat, error.message);
    throw error;
  }
}

async function scoringTask(
  model: Model,
  { chat, traced }: { chat: ChatTask; traced: Traced },
): Promise<Task<string, PoolingRunner<"score">>> {
  const [settings, answers] = await Promise.all([readTextSettings(model), readAnswers(model, traced)]);
  const options = { ...settings, maxTokens: maxTokensWithChat(chat, settings.maxTokens) };
  return {
    description: "a reranker that also generates text",
    capabilities: [...chat.capabilities, "rerank"],
    weights: chat.weights,
    ...poolingStages(traced, { score: answerHead(traced, answers) }, options.maxTokens),
    async createHandlers({ text, inTurn }) {
      const encodePair = pairEncoder(model, options, {
        text,
        plain: documentEncoder(text.tokenizer, { ...options, vocabularySize: chat.vocabularySize }).pair,
      });
      return { rerank: rerankHandler(encodePair, inTurn) };
    },
  };
}

async function readAnswers(model: Model, { output }: Traced): Promise<Answers> {
  const [module] = await readModules(model, { pattern: /^ LogitScore$/, words: "then LogitScore" });
  const vocabulary = module ? undefined : Object((await model.files.readJson("tokenizer.json"))?.model).vocab;
  const ids =
    module?.config.withAliases({ yes: "true_token_id", no: "false_token_id" }) ??
    new Fields(
      { yes: vocabulary?.yes, no: vocabulary?.no ?? -1 },
      "the vocabulary of tokenizer.json",
      "invalid-file",
    );
  const idOf = (answer: string) => ids.count(answer, output.width - 1, 0);
  return ids.has("no") ? [idOf("yes"), idOf("no")] : [idOf("yes")];
}

function answerHead({ operations }: Traced, [yes, ...others]: Answers): BuildHead {
  const head = operations.findLast((operation) => operation.kind === "linear");
  requireThat(head !== undefined, "The model has no output head.");
  const rowOf = (id: number) => sliceRows(head.weight, id, 1);
  return (g, hiddenStates) => {
    let logits = g.linear(
      g.pool(hiddenStates, ["lasttoken"]),
      concatenateRows([rowOf(yes), ...others.map(rowOf)]),
    );
    // Some families scale or cap their logits.
    for (const operation of operations.slice(head.output.id + 1)) {
      const formula = operation.kind === "elementwise" ? operation.formula : undefined;
      const isScale = formula?.name === "multiply" && typeof formula.operand === "number";
      requireThat(
        isScale || formula?.name === "softCap",
        "What follows this model's output head cannot be applied to two of its rows.",
      );
      logits =
        formula.name === "softCap" ? g.softCap(logits, formula.cap) : g.multiply(logits, formula.operand);
    }
    return others.length > 0 ? g.subtract(g.slice(logits, 0, 1), g.slice(logits, 1, 1)) : logits;
  };
}
