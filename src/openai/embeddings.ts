/** OpenAI's embeddings endpoint, in the caller's thread: checks a request, and shapes the reply. */

import { Fields, integerFrom, oneOf } from "../fields.ts";
import type { EmbeddingJob } from "../protocol/backend.ts";
import type { CreateEmbeddingResponse } from "./embedding-types.ts";
import { type EndpointHost, inputUsage, MAX_INPUTS, requestSignal } from "./host.ts";
import { readInputs } from "./request.ts";
import type { Embeddings } from "./types.ts";

export function embeddingsEndpoint({ call, modelName, vocabularySize, onWarning }: EndpointHost): Embeddings {
  async function create(
    body: unknown,
    options?: unknown,
  ): Promise<CreateEmbeddingResponse<number[] | string>> {
    const fields = new Fields(body, "the request", "invalid-request");
    const job: EmbeddingJob = {
      inputs: readInputs(fields, "input", MAX_INPUTS, vocabularySize),
      dimensions: fields.optional("dimensions", integerFrom(1)),
    };
    const format = fields.optional("encoding_format", oneOf("float", "base64"));
    fields.skip("model", "user");
    fields.refuseTheRest();

    const { vectors, tokenCount } = await call("embed", job, {
      signal: requestSignal(options),
      onEvent: onWarning,
    });
    const spell = format === "base64" ? toBase64 : (vector: Float32Array) => Array.from(vector);
    return {
      object: "list",
      data: vectors.map((vector, index) => ({ object: "embedding", index, embedding: spell(vector) })),
      model: modelName,
      usage: inputUsage(tokenCount),
    };
  }
  // The overloads only say which of the two forms `encoding_format` chooses.
  return { create } as Embeddings;
}

function toBase64({ buffer, byteOffset, byteLength }: Float32Array): string {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
