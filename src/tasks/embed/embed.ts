/** An embeddings request, beside the model: texts become ids, and pooled rows become finished vectors. */
import { ShaderLMError } from "../../error.ts";
import type { InTurn } from "../../runtime/turns.ts";
import { documentEncoder } from "../../text/documents.ts";
import type { Tokenizer } from "../../text/tokenizer.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import type { Handlers } from "../task.ts";
import type { EmbeddingSettings } from "./settings.ts";

/** As in PyTorch, a vector of zeros stays one. */
const LEAST_LENGTH = 1e-12;

export function embedHandler(
  settings: EmbeddingSettings & { width: number },
  tokenizer: Tokenizer,
  inTurn: InTurn<PoolingRunner<"embed">>,
): Handlers["embed"] {
  const { prompt, maxTokens, normalize, width } = settings;
  const encode = documentEncoder(tokenizer, settings);

  return async ({ inputs, dimensions }, { signal }) => {
    if (dimensions && dimensions > width) {
      const message = `"dimensions" is ${dimensions}, but this model's vectors have ${width} values.`;
      throw new ShaderLMError("invalid-request", message);
    }
    // Ids are checked before any work is done. Texts are encoded as the passes ask for them.
    for (const [index, input] of inputs.entries()) if (typeof input !== "string") checkLength(input, index);
    let tokenCount = 0;
    function* sequences(): Generator<number[]> {
      for (const [index, input] of inputs.entries()) {
        const ids = typeof input === "string" ? checkLength(encode(prompt + input), index) : input;
        tokenCount += ids.length;
        yield ids;
      }
    }
    const rows = await inTurn((runner) => runner.run("embed", sequences(), signal), signal);
    const vectors = rows.map((pooled) => {
      const vector = pooled.subarray(0, dimensions);
      if (normalize) scaleToLengthOne(vector);
      // sentence-transformers cuts to the checkpoint's own number last, and scales no more.
      return vector.subarray(0, dimensions ?? settings.dimensions);
    });
    return { vectors, tokenCount };
  };

  function checkLength(ids: number[], index: number): number[] {
    if (ids.length === 0)
      throw new ShaderLMError("invalid-request", `Input ${index} is empty: it needs a token.`);
    if (ids.length <= maxTokens) return ids;
    const message = `Input ${index} has ${ids.length} tokens, and the context holds ${maxTokens}.`;
    throw new ShaderLMError("context-overflow", message);
  }
}

function scaleToLengthOne(vector: Float32Array): void {
  let squares = 0;
  for (const value of vector) squares += value * value;
  const length = Math.max(Math.sqrt(squares), LEAST_LENGTH);
  for (let index = 0; index < vector.length; index++) vector[index] = (vector[index] as number) / length;
}
