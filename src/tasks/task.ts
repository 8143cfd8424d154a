/** A task is one thing that a model does, such as chat or embedding. This is all that the engine knows of one. */

import type { BuildOptions, ClassifierInput } from "../../models/blocks/classifier.ts";
import type { Checkpoint, Projector, Tensors } from "../checkpoint/types.ts";
import type { Read } from "../checkpoint/upload-plan.ts";
import type { Compiled } from "../compiler/compile.ts";
import { type LoadWarning, ShaderLMError } from "../error.ts";
import { aString, type Fields } from "../fields.ts";
import type { Graph, Tensor } from "../graph/index.ts";
import type { CallContext, Calls } from "../protocol/backend.ts";
import type { ImageReader } from "../protocol/images.ts";
import type { LoadProgress } from "../protocol/load-types.ts";
import type { Traced } from "../protocol/trace.ts";
import type { Capability } from "../runtime/info.ts";
import type { Workload } from "../runtime/load.ts";
import type { Turns } from "../runtime/turns.ts";
import type { Source } from "../sources/source.ts";
import type { TextFiles } from "../text/files.ts";
import type { ModelText } from "../text/load.ts";

/** What is known of a model before its task is chosen. No weight has been read. */
export interface Model extends Tensors {
  readonly source: Source;
  readonly files: TextFiles;
  readonly config: Fields;
  /** The text of sentence-transformers' modules.json, if there is one. */
  readonly modules: string | undefined;
  readonly isEncoder: boolean;
  /** Builds the model's graph over the checkpoint's tensors, which a task may have renamed. */
  trace(checkpoint: Checkpoint, options?: BuildOptions): Traced;
  /** Records the family's classification head. A user's architecture has none. */
  classify?(g: Graph, input: ClassifierInput): Tensor;
  /** The caller's choice, if there is one. */
  readonly contextLength: number | undefined;
  onWarning?(warning: LoadWarning): void;
  readonly projector?: Projector;
  /** These two serve the image encoder, which loads after the text model. `inspectModel` sets neither. */
  openImageReader?(): Promise<ImageReader>;
  onEvent?(progress: LoadProgress): void;
}

export type Handlers = {
  [Name in keyof Calls]?: (
    input: Calls[Name]["input"],
    context: CallContext<Calls[Name]["event"]>,
  ) => Promise<Calls[Name]["output"]>;
};

/** What the image encoder would add to a text model's programs. */
export interface VisionPlan {
  readonly minChunkTokens: number;
  gpuBytes(text: Compiled): number;
  /** The file ranges of the encoder's weights. Throws if the encoder cannot run beside the text model. */
  reads(text: Compiled): Read[];
}

export interface Task<Name extends string = string, Runner = unknown> extends Workload<Name, Runner> {
  /** Completes "This is …" in errors. */
  readonly description: string;
  readonly architecture: string;
  readonly capabilities: readonly Capability[];
  readonly vocabularySize: number;
  /** Only a task that takes images has it. */
  planVision?(): Promise<VisionPlan>;
  /** The calls that the task answers. They reach the GPU by taking turns. */
  createHandlers(given: Turns<Runner> & { text: ModelText }): Promise<Handlers>;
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

/** The last part of a repository's id, a path or a URL, but for a revision after it. */
const QWEN3_RERANKER = /qwen3[\w.-]*reranker[^/\\]*([/\\](snapshots|resolve)[/\\][^/\\]+)?[/\\]?$/i;

/** Copies that have no modules.json differ from Qwen3 itself only by their name. */
export function isQwen3Reranker({ source, config }: Model): boolean {
  const names = [source.name, config.optional("_name_or_path", aString) ?? ""];
  return config.is("model_type", "qwen3") && names.some((name) => QWEN3_RERANKER.test(name));
}
