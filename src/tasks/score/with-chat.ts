/** A decoder that both scores and generates: the stages of the two tasks share one copy of the weights. */
import type { TokenGenerator } from "../../generation/types.ts";
import type { InTurn } from "../../runtime/turns.ts";
import { DEFAULT_CONTEXT_LENGTH } from "../pooling/stages.ts";
import type { Task } from "../task.ts";

export type ChatTask = Task<string, TokenGenerator>;

/** The caller's context length is the chat's. `maxTokens` is the checkpoint's own limit for a text. */
export const maxTokensWithChat = (chat: ChatTask, maxTokens: number): number =>
  Math.min(chat.graphs.contextLength, maxTokens, DEFAULT_CONTEXT_LENGTH);

export function withChat<Scorer>(
  scoring: Task<string, Scorer>,
  chat: ChatTask,
): Task<string, [Scorer, TokenGenerator]> {
  return {
    ...scoring,
    vocabularySize: chat.vocabularySize,
    graphs: {
      ...chat.graphs,
      stages: { ...chat.graphs.stages, ...scoring.graphs.stages },
      runnerBuffers: (compiled) => [chat, scoring].flatMap(({ graphs }) => graphs.runnerBuffers(compiled)),
    },
    createRunner: (programs) => Promise.all([scoring.createRunner(programs), chat.createRunner(programs)]),
    testRunner: chat.testRunner,
    planVision: chat.planVision,
    async createHandlers({ text, inTurn, inSharedTurn }) {
      const forChat =
        (queue: InTurn<[Scorer, TokenGenerator]>): InTurn<TokenGenerator> =>
        (work, signal) =>
          queue(([, generator]) => work(generator), signal);
      const forScoring: InTurn<Scorer> = (work, signal) =>
        inTurn(async ([scorer, generator]) => {
          await generator.standAside();
          return work(scorer);
        }, signal);
      return {
        ...(await chat.createHandlers({
          text,
          inTurn: forChat(inTurn),
          inSharedTurn: forChat(inSharedTurn),
        })),
        ...(await scoring.createHandlers({ text, inTurn: forScoring, inSharedTurn: forScoring })),
      };
    },
  };
}
