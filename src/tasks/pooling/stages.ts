/**
 * The stages of a model that turns each text into one row. The "encode" stage gives the hidden states of many
 * packed sequences, and a head is a stage that pools them and goes on with a row for each sequence.
 */
import { MAX_SEQUENCES, readbacks, state, tensorBytes } from "../../../kernels/resources.ts";
import type { Checkpoint } from "../../checkpoint/types.ts";
import type { Stage } from "../../compiler/compile.ts";
import { requireThat } from "../../graph/checks.ts";
import { Graph, type Tensor } from "../../graph/index.ts";
import { embeddingTables } from "../../graph/inputs.ts";
import type { Traced } from "../../protocol/trace.ts";
import { SUBMISSIONS_IN_FLIGHT } from "../../runtime/submission-queue.ts";
import { chooseContextLength, type Model, type Task } from "../task.ts";
import { type BoundHead, PoolingRunner } from "./runner.ts";

/** A packed run holds a whole text, so its memory grows with the context. Few of these models are trained on more. */
export const DEFAULT_CONTEXT_LENGTH = 8192;
/** Kernels take a workgroup for each token of a run, and a dispatch may have 65,535. */
const MAX_CONTEXT_LENGTH = 32_768;
const MAX_RUN_TOKENS = 4096;
/** Embeddings are compared across runtimes, so "auto" leaves models up to this size unquantised. */
const MAX_UNQUANTIZED_BYTES = 512 * 2 ** 20;

/** From the hidden states to a row for each sequence. It begins with `g.pool`. */
export type BuildHead = (g: Graph, hiddenStates: Tensor) => Tensor;

/** `maxTokens` is the checkpoint's own limit for a text. */
export function pooledContextLength(model: Model, { maxPositions }: Traced, maxTokens: number): number {
  const usual = Math.min(maxTokens, DEFAULT_CONTEXT_LENGTH);
  return chooseContextLength(model, { usual, most: Math.min(maxPositions, MAX_CONTEXT_LENGTH) });
}

export function poolingStages<Head extends string>(
  traced: Traced,
  builders: Record<Head, BuildHead>,
  contextLength: number,
): Pick<Task<string, PoolingRunner<Head>>, "architecture" | "vocabularySize" | "graphs" | "createRunner"> & {
  widths: Record<Head, number>;
} {
  const hidden = hiddenStatesOf(traced);
  const operations = traced.operations.slice(0, hidden.id + 1);
  const encode: Stage = {
    operations,
    pinned: new Map([[hidden, "hidden states"]]),
    outputs: [hidden],
    packed: true,
    contextLength,
  };
  const heads = Object.entries<BuildHead>(builders).map(([name, build]) => {
    const g = new Graph();
    const input = g.input(hidden.width);
    const output = build(g, input);
    const pinned = new Map([
      [input, "hidden states"],
      [output, name],
    ]);
    // A head is small, and its errors go straight into the result, so it is never quantised.
    const exact = g.operations.map((each) =>
      each.kind === "linear" ? { ...each, weight: { ...each.weight, exact: true } } : each,
    );
    const stage: Stage = { operations: exact, pinned, outputs: [output], tokens: MAX_SEQUENCES };
    return { name, stage, width: output.width, buffer: state(name, tensorBytes(output, MAX_SEQUENCES)) };
  });

  return {
    widths: Object.fromEntries(heads.map(({ name, width }) => [name, width])) as Record<Head, number>,
    architecture: traced.architecture,
    vocabularySize: Math.min(...embeddingTables(operations, "token").map(({ rows }) => rows)),
    graphs: {
      stages: { encode, ...Object.fromEntries(heads.map(({ name, stage }) => [name, stage])) },
      contextLength,
      maxChunkTokens: MAX_RUN_TOKENS,
      maxUnquantizedBytes: MAX_UNQUANTIZED_BYTES,
      runnerBuffers: () => heads.flatMap(({ buffer }) => readbacks(buffer, SUBMISSIONS_IN_FLIGHT)),
    },
    async createRunner(programs) {
      const { compiled, executor } = programs;
      const bind = (name: string) => executor.bindStage(compiled.stages[name] ?? []);
      const bindHead = async ({
        name,
        width,
        buffer,
      }: (typeof heads)[number]): Promise<[string, BoundHead]> => [
        name,
        { stage: await bind(name), readback: executor.readbackOf(buffer), width },
      ];
      const [encoder, bound] = await Promise.all([bind("encode"), Promise.all(heads.map(bindHead))]);
      return new PoolingRunner<Head>(programs, encoder, Object.fromEntries(bound) as Record<Head, BoundHead>);
    },
  };
}

/** A decoder's hidden states are the input of its head, the last linear. */
function hiddenStatesOf({ operations, output, isEncoder }: Traced): Tensor {
  const hidden = isEncoder ? output : operations.findLast((operation) => operation.kind === "linear")?.input;
  requireThat(hidden !== undefined, "The model has no head, and so no hidden states before it.");
  return hidden;
}

/** A decoder may be saved without its language-model head, and then without the "model." prefix. This adds the prefix. */
export function withDecoderPrefix(checkpoint: Checkpoint): Checkpoint {
  const isBare = ["", "language_model."].some((prefix) => checkpoint.has(`${prefix}embed_tokens.weight`));
  return isBare
    ? new Map([...checkpoint, ...[...checkpoint].map(([name, tensor]) => [`model.${name}`, tensor] as const)])
    : checkpoint;
}

/** For a decoder of which only the hidden states are needed: the embedding stands in for a head that is never read. */
export function withStandInHead(checkpoint: Checkpoint): Checkpoint {
  const named = new Map(withDecoderPrefix(checkpoint));
  for (const [name, tensor] of checkpoint) {
    const head = name.replace(/^(.*\.)?embed_tokens\./, "lm_head.");
    if (!named.has(head)) named.set(head, tensor);
  }
  return named;
}
