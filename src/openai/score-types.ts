/** The shapes of reranking and classification. OpenAI has neither, so they are those that Cohere, Jina and vLLM share. */
import type { Maybe } from "./maybe-types.ts";

export interface RerankRequest {
  query: string;
  documents: readonly (string | { text: string })[];
  /** Keeps only the best so many. The default is all. */
  top_n?: Maybe<number>;
  /** Ignored: an engine holds one model. */
  model?: string | undefined;
}

export interface RerankResponse {
  model: string;
  /** The best first. `index` is the document's place in the request, and the score is the sigmoid of its logit. */
  results: { index: number; relevance_score: number }[];
  usage: InputUsage;
}

export interface ClassifyRequest {
  /** One text, or many inputs, each a text or a pair such as a premise and a hypothesis. */
  input: string | readonly (string | readonly [string, string])[];
  /** Ignored: an engine holds one model. */
  model?: string | undefined;
}

export interface ClassifyResponse {
  model: string;
  /** In the order of the input. `probs` is in the order of the model's labels, and `label` is the likeliest. */
  data: { index: number; label: string; probs: number[] }[];
  usage: InputUsage;
}

/** The tokens that the model saw, after long texts were cut. */
interface InputUsage {
  prompt_tokens: number;
  total_tokens: number;
}
