import type { Constraint } from "../../generation/types.ts";
import type { ModelText } from "../../text/load.ts";
import type { ReplyFormat } from "../../text/reply/reader.ts";
import type { GenerationConfig } from "./generation-config.ts";

/** All that a chat needs beside the GPU. */
export interface ChatModel extends ModelText {
  contextLength: number;
  vocabularySize: number;
  generationConfig: GenerationConfig;
}

export interface ReplyPlan {
  format: ReplyFormat;
  /** One more token that ends the reply. */
  endToken?: number;
  /** Returns a new constraint for each choice. The first call builds the grammar, which may fail. */
  constrain?: (endTokens: ReadonlySet<number>) => Constraint;
}
