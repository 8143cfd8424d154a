/** A reply's tokens become its reasoning, its content and its tool calls, piece by piece as they arrive. */
import type { ControlTokens } from "../control-tokens.ts";
import { StopStrings } from "../stop-strings.ts";
import { StreamDecoder } from "../stream-decoder.ts";
import type { Tokenizer } from "../tokenizer.ts";
import { opensReasoning, type ReasoningStyle, type ReplyStart } from "./reasoning.ts";
import { MARK, markOf, type Reading, Scanner, TrimmedEnd, type Write } from "./scanner.ts";

/** What is new in a reply. A call's first piece has its name. */
export interface ReplyPiece {
  content: string;
  reasoning: string;
  calls: { index: number; name?: string; arguments: string }[];
}

/** Where a parser puts what it has read. */
export interface ReplyParts {
  content: Write;
  reasoning: Write;
  startCall(name: string): void;
  /** JSON text, for the last call started. */
  arguments: Write;
  /** Strips the marks of special tokens from scanned text, and spells out the other control tokens. */
  visible(text: string): string;
}

export interface ReplyFormat extends ReplyStart {
  reasoning?: ReasoningStyle;
  /** Reads the thinking, up to and including `close`. The default takes all of it for reasoning. */
  readThoughts?(scanner: Scanner, parts: ReplyParts, close: string): Reading;
  /** Reads one of gpt-oss's messages, if it is a call. After the "last" call, the reply is over. */
  readCallMessage?(scanner: Scanner, parts: ReplyParts): Reading<boolean | "last">;
  /** Reads what follows the thinking. If it returns early, the reply is over. The default is plain content. */
  readAnswer?(scanner: Scanner, parts: ReplyParts): Reading;
}

export class ReplyReader {
  callCount = 0;
  readonly #controls: ControlTokens;
  readonly #decoder: StreamDecoder;
  readonly #scanner: Scanner;
  readonly #stops: StopStrings;
  readonly #reading: Reading;
  #piece: ReplyPiece = { content: "", reasoning: "", calls: [] };
  #isRead = false;

  /** Stop strings apply to the content alone. */
  constructor(
    { tokenizer, controls }: { tokenizer: Tokenizer; controls: ControlTokens },
    format: ReplyFormat,
    stops: readonly string[],
  ) {
    this.#controls = controls;
    this.#decoder = new StreamDecoder(tokenizer, format);
    this.#scanner = new Scanner(controls);
    this.#stops = new StopStrings(stops);
    const visible = (text: string) =>
      text.replace(MARK, (_, id: string) => {
        const token = tokenizer.addedTokens.get(Number(id));
        return token?.special === false ? token.content : "";
      });
    this.#reading = readReply(this.#scanner, format, {
      visible,
      content: (text) => {
        this.#piece.content += this.#stops.push(visible(text));
      },
      reasoning: (text) => {
        this.#piece.reasoning += visible(text);
      },
      // One token may hold a stop string and, after it, the start of a call that will never be finished.
      startCall: (name) => {
        if (!this.#stops.found) this.#piece.calls.push({ index: this.callCount++, name, arguments: "" });
      },
      arguments: (json) => {
        if (this.#stops.found) return;
        const call = this.#piece.calls.pop() ?? { index: this.callCount - 1, arguments: "" };
        this.#piece.calls.push({ ...call, arguments: call.arguments + json });
      },
    });
  }

  /** No more tokens are wanted: a stop string has come, or the last tool call that the request allows. */
  get isOver(): boolean {
    return this.#isRead || this.#stops.found;
  }

  push(token: number): void {
    this.#scanner.push(this.#controls.has(token) ? [markOf(token)] : this.#decoder.push(token));
    this.#isRead = this.#reading.next().done ?? false;
  }

  /** Flushes held-back text. Returns whether the reply ended by itself, rather than being cut off. */
  end(hasEndToken: boolean): boolean {
    const wasOver = this.isOver;
    if (!wasOver) {
      this.#scanner.push(this.#decoder.end());
      this.#scanner.end(!hasEndToken);
      this.#reading.next();
    }
    this.#piece.content += this.#stops.end();
    // A stop string that shows only now did not save a call from being cut off.
    return hasEndToken || wasOver || (this.#stops.found && !this.callCount);
  }

  /** Returns what has been read since the last call. */
  takePiece(): ReplyPiece {
    const piece = this.#piece;
    this.#piece = { content: "", reasoning: "", calls: [] };
    return piece;
  }
}

function* readReply(scanner: Scanner, format: ReplyFormat, parts: ReplyParts): Reading {
  const { reasoning, thinking, continuesText, trimmedSpace = "", readThoughts, readAnswer } = format;
  for (const space of trimmedSpace) if (!(yield* scanner.take(space))) break;
  if (reasoning?.answer) return yield* readChannels(scanner, parts, format);
  if (
    reasoning &&
    thinking !== "closed" &&
    (thinking === "open" || (yield* opensReasoning(scanner, reasoning)))
  ) {
    const { write } = new TrimmedEnd(parts.reasoning);
    if (!continuesText) yield* scanner.skipSpace();
    yield* readThoughts?.(scanner, { ...parts, reasoning: write }, reasoning.close) ??
      scanner.until([reasoning.close], write);
    // Not all white space: an answer may begin with indented code.
    yield* scanner.match(/^\n/);
  }
  yield* readAnswer?.(scanner, parts) ?? scanner.until([], parts.content);
}

/**
 * gpt-oss replies with a series of messages. Each has a header that names its channel and, if it is a call,
 * its recipient: `<|channel|>commentary to=functions.weather json<|message|>{…}`.
 */
function* readChannels(scanner: Scanner, parts: ReplyParts, format: ReplyFormat): Reading {
  const { thinking, continuesText, readCallMessage } = format;
  const boundaries = ["<|end|>", "<|start|>", "<|channel|>"];
  let write = thinking === "open" ? parts.reasoning : parts.content;
  while (
    (!continuesText && !scanner.position && (yield* scanner.take(" to="))) ||
    (yield* scanner.until(boundaries, write))
  ) {
    write = parts.content;
    const call = readCallMessage && (yield* readCallMessage(scanner, parts));
    if (call === "last") return;
    if (call) continue;
    let header = "";
    const end = yield* scanner.until(["<|message|>", "<|end|>"], (text) => (header += text));
    if (header.includes("analysis")) write = parts.reasoning;
    // A header that never ends holds the message.
    if (end !== "<|message|>" && !scanner.isCut)
      write(parts.visible(header).replace(/^(assistant)?(analysis|commentary|final)?/, ""));
  }
}
