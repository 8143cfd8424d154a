import type { CallContext, Piece } from "../protocol/backend.ts";
import type { FinishReason, Usage } from "../protocol/reply-types.ts";
import type { Completion } from "./completion-types.ts";

type Header = Pick<Completion, "id" | "created" | "model">;
export type WholeChoice = Piece & { finishReason: FinishReason };

/** Makes an endpoint's reply, whole or in chunks. */
export interface Shapes<Reply, Chunk> {
  idPrefix: string;
  reply(header: Header, choices: WholeChoice[], usage: Usage): Reply;
  /** `offset` is the length of the choice's earlier tokens, for `text_offset`. */
  chunks(header: Header, piece: Piece, place: { isFirst: boolean; offset: number }): Chunk[];
  usageChunk(header: Header, usage: Usage): Chunk;
}

/** A request whose prompt is encoded, and that is ready for the queue. */
export interface Job<Reply, Chunk> extends Shapes<Reply, Chunk> {
  generate(context: CallContext<Piece>): Promise<Usage>;
}
