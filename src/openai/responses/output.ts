/** Turns the deltas of a chat's chunks into a response's output items and their events. One item is open at a time. */
import type { Delta } from "../completion-types.ts";
import { type CarrierType, carrierOf } from "./carried-text.ts";
import { callWriter, type ItemWriter, messageWriter, reasoningWriter } from "./items.ts";
import { TextLogprobs } from "./text-logprobs.ts";
import type { ItemStatus, Logprobs, OutputItem, ResponseEvent } from "./types.ts";

/** A client that stops a stream loses at most this much of an item's text. Each carrier is one more part of its message. */
const CHARACTERS_A_CARRIER = 400;

interface OpenItem {
  writer: ItemWriter;
  index: number;
  text: string;
  /** The length of the text that carriers hold. Undefined before the first. */
  carried?: number;
}

export interface OutputOptions {
  wantsEncryptedReasoning: boolean;
  /** See carried-text.ts. */
  carrierType: CarrierType | undefined;
  emit(event: ResponseEvent): void;
}

export class OutputWriter {
  readonly items: OutputItem[] = [];
  readonly #options: OutputOptions;
  readonly #logprobs = new TextLogprobs();
  #open: OpenItem | undefined;

  constructor(options: OutputOptions) {
    this.#options = options;
  }

  push({ reasoning_content: reasoning, content, tool_calls: calls = [] }: Delta, logprobs: Logprobs): void {
    this.#logprobs.add(logprobs);
    // The end of the open call came before all else in this chunk.
    for (const call of calls) if (!call.id) this.#write(call.function.arguments);
    if (reasoning) {
      const { wantsEncryptedReasoning } = this.#options;
      if (this.#openType !== "reasoning")
        this.#begin((index) => reasoningWriter(index, wantsEncryptedReasoning));
      this.#write(reasoning);
    }
    if (content) {
      const isFirst = this.#openType !== "message";
      if (isFirst) this.#begin(messageWriter);
      this.#write(content, this.#logprobs.take(content, { isFirst }));
    }
    for (const { id, function: called } of calls) {
      if (!id) continue;
      this.#begin((index) => callWriter(index, id, called.name ?? ""));
      this.#write(called.arguments);
    }
  }

  /** `status` is that of the last item. A complete reply that said nothing gets an empty message. */
  end(status: ItemStatus): void {
    const hasAnswer = this.items.some(({ type }) => type === "message" || type === "function_call");
    if (status === "completed" && !hasAnswer) this.#begin(messageWriter);
    this.#close(status);
  }

  /** After a failure the open item gets no `done` event, on which clients would run a call that is cut off. */
  abandon(): void {
    const open = this.#open;
    if (!open) return;
    this.items[open.index] = open.writer.whole(open.text, "incomplete");
    this.#carry(open, 1);
  }

  get #openType() {
    return this.#open?.writer.empty.type;
  }

  #begin(writerAt: (index: number) => ItemWriter): void {
    this.#close("completed");
    const writer = writerAt(this.items.length);
    this.#open = { writer, index: this.#announce(writer.empty), text: "" };
    for (const event of writer.opening) this.#options.emit(event);
  }

  #announce(item: OutputItem): number {
    const output_index = this.items.push(item) - 1;
    this.#options.emit({ type: "response.output_item.added", output_index, item });
    return output_index;
  }

  #finish(output_index: number, item: OutputItem): void {
    this.items[output_index] = item;
    this.#options.emit({ type: "response.output_item.done", output_index, item });
  }

  #write(delta: string, logprobs: Logprobs = []): void {
    const open = this.#open;
    if (!open || !delta) return;
    open.text += delta;
    this.#carry(open, CHARACTERS_A_CARRIER);
    this.#options.emit(open.writer.delta(delta, logprobs));
  }

  #close(status: ItemStatus): void {
    const open = this.#open;
    if (!open) return;
    this.#carry(open, 1);
    for (const event of open.writer.closing(open.text)) this.#options.emit(event);
    this.#finish(open.index, open.writer.whole(open.text, status));
    this.#open = undefined;
  }

  /** An item's first carrier goes out at once, so that a reference to it is valid wherever the client stops. */
  #carry(open: OpenItem, leastCharacters: number): void {
    const { writer, text, carried } = open;
    const { carrierType } = this.#options;
    // Clients send a call back whole.
    if (!carrierType || writer.empty.type === "function_call") return;
    if (carried !== undefined && text.length - carried < leastCharacters) return;
    const carrier = carrierOf(carrierType, writer.empty.id, text.slice(carried));
    open.carried = text.length;
    this.#finish(this.#announce(carrier), carrier);
  }
}
