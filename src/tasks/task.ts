/** A task is one thing that a model does, such as chat or embedding. This is all that the engine knows of one. */
import type { Checkpoint } from "../checkpoint/types.ts";
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";
import type { CallContext, Calls } from "../protocol/backend.ts";
import type { Traced } from "../protocol/trace.ts";
import type { Workload } from "../runtime/load.ts";
import type { InTurn } from "../runtime/turns.ts";
import type { Source } from "../sources/source.ts";
import type { ModelText } from "../text/load.ts";

/** What is known of a model before its task is chosen. No weight has been read. */
export interface Model {
  readonly source: Source;
  readonly config: Json;
  readonly checkpoint: Checkpoint;
  /** The text of sentence-transformers' modules.json, if there is one. */
  readonly modules: string | undefined;
  /** Builds the model's graph over the checkpoint's tensors, which a task may have renamed. */
  trace(checkpoint: Checkpoint): Traced;
  /** The caller's choice, if there is one. */
  readonly contextLength: number | undefined;
}

export type Handlers = {
  [Name in keyof Calls]?: (
    input: Calls[Name]["input"],
    context: CallContext<Calls[Name]["event"]>,
  ) => Promise<Calls[Name]["output"]>;
};

export interface Task<Name extends string = string, Runner = unknown> extends Workload<Name, Runner> {
  /** Completes "This is …" in errors. */
  readonly description: string;
  readonly architecture: string;
  readonly vocabularySize: number;
  /** The calls that the task answers. They reach the GPU through `inTurn`. */
  createHandlers(given: { text: ModelText; inTurn: InTurn<Runner> }): Promise<Handlers>;
}

/** The caller's context length, or else the task's default. */
export function chooseContextLength(model: Model, { usual, most }: { usual: number; most: number }): number {
  const { contextLength = Math.min(usual, most) } = model;
  if (contextLength <= most) return contextLength;
  throw new ShaderLMError(
    "invalid-option",
    `contextLength is ${contextLength}, but the model's limit is ${most}.`,
  );
}
