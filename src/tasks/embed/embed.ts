/** The CPU's part of an embeddings request: it tokenises the texts, and normalises and truncates the vectors. */
import { ShaderLMError } from "../../error.ts";
import type { InTurn } from "../../runtime/turns.ts";
import type { DocumentEncoder } from "../../text/documents.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import type { Handlers } from "../task.ts";

/** PyTorch's epsilon: a zero vector stays zero. */
const LEAST_LENGTH = 1e-12;

interface VectorSettings {
  readonly maxTokens: number;
  readonly width: number;
  /** Goes before every text. */
  readonly prompt?: string;
  readonly normalize?: boolean;
  /** How many of a vector's values are given, unless a request says. */
  readonly dimensions?: number;
}

export function embedHandler(
  settings: VectorSettings,
  encoder: DocumentEncoder,
  inTurn: InTurn<Pick<PoolingRunner<"embed">, "run">>,
): NonNullable<Handlers["embed"]> {
  const { prompt = "", maxTokens, normalize, width } = settings;
  const encode = (input: string | number[]) =>
    typeof input === "string" ? encoder.text(prompt + input) : { ids: input };

  return async ({ inputs, dimensions }, { signal }) => {
    if (dimensions && dimensions > width) {
      const message = `"dimensions" is ${dimensions}, but this model's vectors have ${width} values.`;
      throw new ShaderLMError("invalid-request", message);
    }
    for (const [index, input] of inputs.entries()) {
      if (typeof input === "string" || input.length <= maxTokens) continue;
      const message = `Input ${index} has ${input.length} tokens, and the context holds ${maxTokens}.`;
      throw new ShaderLMError("context-overflow", message);
    }
    const { rows, tokenCount } = await inTurn(
      (runner) => runner.run("embed", { inputs, encode, signal }),
      signal,
    );
    const vectors = rows.map((row) => {
      const vector = row.subarray(0, dimensions);
      if (normalize) normalizeInPlace(vector);
      // sentence-transformers applies `truncate_dim` last, without renormalising.
      return vector.subarray(0, dimensions ?? settings.dimensions);
    });
    return { vectors, tokenCount };
  };
}

function normalizeInPlace(vector: Float32Array): void {
  let squares = 0;
  for (const value of vector) squares += value * value;
  const length = Math.max(Math.sqrt(squares), LEAST_LENGTH);
  for (let index = 0; index < vector.length; index++) vector[index] = (vector[index] as number) / length;
}
