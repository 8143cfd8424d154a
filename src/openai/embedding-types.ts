/** OpenAI's shapes for embeddings. */
import type { Maybe } from "./maybe-types.ts";

export interface EmbeddingRequest {
  /** One text or many. Token ids are taken as they are: no special token and no prompt is added. */
  input: string | ArrayLike<number> | readonly (string | ArrayLike<number>)[];
  /** "base64" gives each vector as the bytes of its little-endian float32 values. */
  encoding_format?: Maybe<"float" | "base64">;
  /** Truncates each vector to this many values. If the model normalises its vectors, these are normalised too. */
  dimensions?: Maybe<number>;
  /** Ignored: an engine holds one model. */
  model?: string | undefined;
  user?: string | undefined;
}

export interface CreateEmbeddingResponse<Vector = number[]> {
  object: "list";
  /** In the order of the input. */
  data: { object: "embedding"; index: number; embedding: Vector }[];
  model: string;
  /** The tokens that the model saw, after long texts were truncated. */
  usage: { prompt_tokens: number; total_tokens: number };
}
