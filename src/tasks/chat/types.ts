import type { Json } from "../../fields.ts";
import type { Constraint } from "../../generation/types.ts";
import type { EncodedPrompt } from "../../protocol/backend.ts";
import type { ChatTemplate, Message } from "../../text/chat-template.ts";
import type { ModelText } from "../../text/load.ts";
import type { ReplyFormat } from "../../text/reply/reader.ts";
import type { GenerationConfig } from "./generation-config.ts";

/** All that a chat needs beside the GPU. */
export interface ChatModel extends ModelText {
  contextLength: number;
  vocabularySize: number;
  generationConfig: GenerationConfig;
  /** Set while a chat with images is encoded. Its messages hold a marker for each. */
  images?: ImageMarkers;
}

export interface ImageMarkers {
  /** The prompt, with a placeholder for each run of an image's tokens. */
  render(template: ChatTemplate, messages: readonly Message[], variables: Json): string;
  /** Replaces each placeholder in the ids of the last rendered prompt with its run of image tokens. */
  expand(ids: readonly number[]): EncodedPrompt;
  /** The tokens of the images in a message's content. */
  tokensIn(content: string): number;
}

export interface ReplyPlan {
  format: ReplyFormat;
  /** One more token that ends the reply. */
  endToken?: number;
  /** Returns a new constraint for each choice. The first call builds the grammar, which may fail. */
  constrain?: (endTokens: ReadonlySet<number>) => Constraint;
}
