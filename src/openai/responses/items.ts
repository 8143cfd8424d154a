/** The three kinds of output item, each with the events that fill it. */
import { newId } from "../ids.ts";
import type { ItemStatus, Logprobs, OutputItem, OutputText, ResponseEvent, SummaryText } from "./types.ts";

/** An item that is being written. Its methods take its text, or a call's arguments. */
export interface ItemWriter {
  /** As `response.output_item.added` announces it. */
  empty: OutputItem;
  opening: ResponseEvent[];
  delta(delta: string, logprobs: Logprobs): ResponseEvent;
  closing(text: string): ResponseEvent[];
  whole(text: string, status: ItemStatus): OutputItem;
}

export function messageWriter(output_index: number): ItemWriter {
  const id = newId("msg_");
  const place = { item_id: id, output_index, content_index: 0 };
  const item = { type: "message", id, role: "assistant" } as const;
  const tokens: Logprobs = [];
  const part = (text: string): OutputText => ({
    type: "output_text",
    text,
    annotations: [],
    logprobs: [...tokens],
  });
  return {
    empty: { ...item, status: "in_progress", content: [] },
    opening: [{ type: "response.content_part.added", ...place, part: part("") }],
    delta(delta, logprobs) {
      tokens.push(...logprobs);
      return { type: "response.output_text.delta", ...place, delta, logprobs };
    },
    closing: (text) => [
      { type: "response.output_text.done", ...place, text, logprobs: tokens },
      { type: "response.content_part.done", ...place, part: part(text) },
    ],
    whole: (text, status) => ({ ...item, status, content: [part(text)] }),
  };
}

/** The whole reasoning goes out as its summary, which every client reads. The AI SDK reads no `reasoning_text`. */
export function reasoningWriter(output_index: number, wantsEncrypted: boolean): ItemWriter {
  const id = newId("rs_");
  const place = { item_id: id, output_index, summary_index: 0 };
  // Told that nothing is stored, clients send back only the reasoning that has this field. Its summary is what counts.
  const item = {
    type: "reasoning",
    id,
    ...(wantsEncrypted && { encrypted_content: "see-summary" }),
  } as const;
  const part = (text: string): SummaryText => ({ type: "summary_text", text });
  return {
    empty: { type: "reasoning", id, status: "in_progress", summary: [] },
    opening: [{ type: "response.reasoning_summary_part.added", ...place, part: part("") }],
    delta: (delta) => ({ type: "response.reasoning_summary_text.delta", ...place, delta }),
    closing: (text) => [
      { type: "response.reasoning_summary_text.done", ...place, text },
      { type: "response.reasoning_summary_part.done", ...place, part: part(text) },
    ],
    whole: (text, status) => ({ ...item, status, summary: [part(text)] }),
  };
}

export function callWriter(output_index: number, call_id: string, name: string): ItemWriter {
  const id = newId("fc_");
  const place = { item_id: id, output_index };
  const whole = (json: string, status: ItemStatus): OutputItem => ({
    type: "function_call",
    id,
    status,
    call_id,
    name,
    arguments: json,
  });
  return {
    empty: whole("", "in_progress"),
    opening: [],
    delta: (delta) => ({ type: "response.function_call_arguments.delta", ...place, delta }),
    closing: (json) => [{ type: "response.function_call_arguments.done", ...place, name, arguments: json }],
    whole,
  };
}
