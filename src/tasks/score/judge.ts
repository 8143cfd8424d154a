/**
 * The task of a language model that reranks, as Qwen3-Reranker does. It is asked whether a document answers a query,
 * and the score is the logit of "yes" less that of "no". Two more stages share the weights of the chat task's, and
 * score many packed prompts at once with those two rows of the output head.
 */
import { Fields } from "../../fields.ts";
import type { TokenGenerator } from "../../generation/types.ts";
import { requireThat } from "../../graph/checks.ts";
import { concatenateRows, sliceRows } from "../../graph/index.ts";
import type { Traced } from "../../protocol/trace.ts";
import type { InTurn } from "../../runtime/turns.ts";
import { documentEncoder } from "../../text/documents.ts";
import { chatTask } from "../chat/task.ts";
import { readModules, readTextSettings } from "../pooling/modules.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import {
  type BuildHead,
  DEFAULT_CONTEXT_LENGTH,
  poolingStages,
  withDecoderPrefix,
} from "../pooling/stages.ts";
import type { Model, Task } from "../task.ts";
import { promptEncoder } from "./prompt.ts";
import { rerankHandler } from "./rerank.ts";

interface Runners {
  readonly generator: TokenGenerator;
  readonly scorer: PoolingRunner<"score">;
}

/** The ids of "yes", and of "no" if the score is their difference. */
type Answers = readonly [number, ...number[]];

export async function judgeTask(given: Model): Promise<Task<string, Runners>> {
  const checkpoint = withDecoderPrefix(given.checkpoint);
  const traced = given.trace(checkpoint);
  const model = { ...given, checkpoint, trace: () => traced };
  const [chat, settings, answers] = await Promise.all([
    chatTask(model),
    readTextSettings(model),
    readAnswers(model, traced),
  ]);
  const maxTokens = Math.min(chat.graphs.contextLength, settings.maxTokens, DEFAULT_CONTEXT_LENGTH);
  const scoring = poolingStages(traced, { score: answerHead(traced, answers) }, maxTokens);

  return {
    ...chat,
    description: "a reranker that also generates text",
    capabilities: [...chat.capabilities, "rerank"],
    graphs: {
      ...chat.graphs,
      stages: { ...chat.graphs.stages, ...scoring.graphs.stages },
      runnerBuffers: (compiled) => [chat, scoring].flatMap(({ graphs }) => graphs.runnerBuffers(compiled)),
    },
    async createRunner(programs) {
      const [generator, scorer] = await Promise.all([
        chat.createRunner(programs),
        scoring.createRunner(programs),
      ]);
      return { generator, scorer };
    },
    async createHandlers({ text, inTurn }) {
      const generating: InTurn<TokenGenerator> = (work, signal) =>
        inTurn(({ generator }) => work(generator), signal);
      const scoringInTurn: InTurn<Runners["scorer"]> = (work, signal) =>
        inTurn(({ generator, scorer }) => {
          generator.forgetPrefix();
          return work(scorer);
        }, signal);
      const options = { ...settings, maxTokens };
      const encodePair = promptEncoder(model, options, text) ?? documentEncoder(text.tokenizer, options).pair;
      return {
        ...(await chat.createHandlers({ text, inTurn: generating })),
        rerank: rerankHandler(encodePair, scoringInTurn),
      };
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
