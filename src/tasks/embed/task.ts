/** From a model's graph to an embedder: where its hidden states are, how they are pooled, and how it compiles. */
import { pool, pooledRows } from "../../../kernels/pool/pool.ts";
import type { Checkpoint } from "../../checkpoint/types.ts";
import { bytesOf, type CompileOptions } from "../../compiler/compile.ts";
import { fitToDevice, memoryOf } from "../../compiler/fit.ts";
import { compilePacked } from "../../compiler/packed.ts";
import { ShaderLMError } from "../../error.ts";
import type { ModelEmbedder } from "../../generation/types.ts";
import { requireThat } from "../../graph/checks.ts";
import type { Tensor } from "../../graph/index.ts";
import type { Traced } from "../../protocol/trace.ts";
import { bindPrefill } from "../../runtime/programs.ts";
import type { Source } from "../../sources/source.ts";
import type { Blueprint } from "../blueprint.ts";
import type { Role } from "../roles.ts";
import { type CompiledEmbedder, Embedder } from "./embedder.ts";
import { readSettings } from "./settings.ts";

/** A pass holds a whole text, so its memory grows with the context. Few embedders are trained on more. */
const DEFAULT_CONTEXT_LENGTH = 8192;
/** Kernels take a workgroup for each token of a pass, and a dispatch may have 65,535. */
const MAX_CONTEXT_LENGTH = 32_768;
const MAX_PASS_TOKENS = 4096;
/** Vectors are stored, and compared with those of other runtimes. So "auto" rounds no weight of a model this small. */
const MAX_UNROUNDED_BYTES = 512 * 2 ** 20;

export interface EmbedderBlueprint extends Pick<Blueprint, "architecture" | "contextLength" | "checkpoint"> {
  readonly embedding: Omit<ModelEmbedder, "embed">;
  readonly role: Role<CompiledEmbedder, Embedder>;
}

/** sentence-transformers saves a decoder without its head, and so without the prefix that sets the two apart. */
export function withDecoderNames(checkpoint: Checkpoint): Checkpoint {
  const isBare = ["", "language_model."].some((prefix) => checkpoint.has(`${prefix}embed_tokens.weight`));
  const named = new Map([...checkpoint].map(([name, tensor]) => [isBare ? `model.${name}` : name, tensor]));
  // The embedding stands in for a missing head, which is never read.
  for (const [name, tensor] of [...named]) {
    const head = name.replace(/^.*\.embed_tokens\./, "lm_head.");
    if (!named.has(head)) named.set(head, tensor);
  }
  return named;
}

export async function embedderBlueprint(
  source: Source,
  traced: Traced,
  given: { checkpoint: Checkpoint; modules: string | undefined; contextLength: number | undefined },
): Promise<EmbedderBlueprint> {
  const settings = await readSettings(source, given.modules);
  const { contextLength = Math.min(settings.maxTokens, traced.maxPositions, DEFAULT_CONTEXT_LENGTH) } = given;
  if (contextLength > MAX_CONTEXT_LENGTH) {
    const message = `contextLength is ${contextLength}, but an embedding model's limit is ${MAX_CONTEXT_LENGTH}.`;
    throw new ShaderLMError("invalid-option", message);
  }

  const result = hiddenStatesOf(traced);
  const operations = traced.operations.slice(0, result.id + 1);
  const tables = operations.flatMap((each) =>
    each.kind === "embed" && each.by === "token" ? each.weight : [],
  );
  const { modes } = settings;
  const compileWith = (options: CompileOptions): CompiledEmbedder => ({
    ...compilePacked({ operations, result, finish: (target) => pool(result, modes, target) }, options),
    results: [],
    streamed: pooledRows(result, modes),
    vocabularySize: Math.min(...tables.map(({ rows }) => rows)),
  });

  return {
    architecture: traced.architecture,
    contextLength,
    checkpoint: given.checkpoint,
    embedding: { settings: { ...settings, maxTokens: contextLength }, width: modes.length * result.width },
    role: {
      compile(asked) {
        const options = { maxChunkTokens: MAX_PASS_TOKENS, ...asked, contextLength, packed: true };
        if (options.quantization !== "auto") return fitToDevice(compileWith, options);
        const stored = compileWith({ ...options, quantization: "none", chunkTokens: 0 });
        const fits = memoryOf(stored) <= (options.maxMemoryBytes ?? Infinity);
        const isKept = fits && bytesOf(stored, "matrix") <= MAX_UNROUNDED_BYTES;
        return fitToDevice(compileWith, isKept ? { ...options, quantization: "none" } : options);
      },
      async bind(executor, compiled) {
        const prefill = await bindPrefill(executor, compiled);
        return (pacer) => new Embedder({ compiled, executor, prefill }, pacer);
      },
    },
  };
}

/** A decoder's are what its head, the last linear, reads. */
function hiddenStatesOf({ operations, output, isEncoder }: Traced): Tensor {
  const hidden = isEncoder ? output : operations.findLast((operation) => operation.kind === "linear")?.input;
  requireThat(hidden !== undefined, "The model has no head, and so no hidden states before it.");
  requireThat(
    hidden.width % 4 === 0,
    `The hidden states have ${hidden.width} values; their number must be a multiple of 4.`,
  );
  return hidden;
}
