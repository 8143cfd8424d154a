/** Finds the tool calls in a reply. Text that only resembles a call stays text, as the model wrote it. */
import type { ReplyParts } from "../reply/reader.ts";
import { type Reading, type Scanner, TrimmedEnd, type Write } from "../reply/scanner.ts";
import { CLOSER_OR_SPACE } from "./boundaries.ts";
import { readArguments, readCall } from "./read-call.ts";
import { FUNCTION_OPENS } from "./read-xml.ts";
import { ahead, type CallSink, findTool, isAtTag, type Source } from "./source.ts";
import type { CallSyntax } from "./syntaxes.ts";

export interface CallReading extends Pick<Source, "schemas" | "isExact"> {
  syntax: CallSyntax;
  /** False ends the reply after its first call. */
  parallel: boolean;
  /** The content is JSON, whose strings may hold anything, so calls come first or not at all. */
  onlyAtStart: boolean;
  /** The text of the answer that the reply continues. */
  earlierText?: string;
}

type Context = Source &
  CallReading & {
    opens: string[];
    /** How a call begins that lacks its opening tag. */
    starts: string[];
  };

interface Block {
  callCount: number;
  /** The model wrote every call to its end. */
  isWhole: boolean;
  hasClosingTag: boolean;
  /** What was read and is no call. */
  text: string;
}

function contextOf(scanner: Scanner, { visible }: ReplyParts, options: CallReading): Context {
  const { syntax, schemas, isExact } = options;
  const { form, close } = syntax;
  const opens = syntax.opens.filter(Boolean);
  const names = !isExact && (close || form.isMarkup) ? [...schemas.keys()] : [];
  const list = syntax.calls === "list" ? "[" : "";
  const starts = [...new Set(names.flatMap((name) => form.starts?.(name) ?? []))].map(
    (start) => list + start,
  );
  return { ...options, scanner, visible, opens, starts, ends: close ? [close, ...opens] : opens };
}

function sinkOf(parts: ReplyParts, stray: Write): CallSink {
  return { start: parts.startCall, arguments: parts.arguments, stray };
}

/** Reads the answer, which follows the reasoning. */
export function* readCalls(scanner: Scanner, parts: ReplyParts, options: CallReading): Reading {
  const context = contextOf(scanner, parts, options);
  const { opens, starts, parallel } = context;
  const content = new Prose(parts.content, options.earlierText);
  const sink = sinkOf(parts, content.write);
  let callCount = 0;
  let triedUntil = 0;

  const start = scanner.position;
  yield* scanner.skipSpace();
  const mayBeBare = options.syntax.opens.includes("") && !options.earlierText?.trim();
  const isBare = mayBeBare && /^[{[]/.test(yield* scanner.peek());
  let isAtBlock = isBare || !!(yield* ahead(scanner, scanner.take(...opens)));
  scanner.position = start;
  while (parallel || callCount === 0) {
    if (!isAtBlock) {
      const markers = options.onlyAtStart && callCount === 0 ? [] : [...opens, ...starts];
      const marker = yield* scanner.skipTo(markers, content.write);
      if (!marker) break;
      isAtBlock = opens.includes(marker);
    }
    if (isAtBlock) {
      const block = yield* readBlock(context, sink, parallel);
      content.write(block.text);
      callCount += block.callCount;
      isAtBlock = false;
      continue;
    }

    const { position } = scanner;
    if (position >= triedUntil && !content.isInCode) {
      const held = new HeldCalls();
      if (yield* readUntaggedBlock(context, held, content.startsLine)) {
        callCount += held.release(sink, parallel);
        continue;
      }
      triedUntil = scanner.position;
    }
    scanner.position = position + 1;
    content.write(scanner.textFrom(position));
  }
  if (callCount === 0) parts.content(content.heldSpace);
}

/** Reads the reasoning. Calls in it count only if the model then ends its turn, with or without `close`. */
export function* readThoughts(
  scanner: Scanner,
  parts: ReplyParts,
  options: CallReading,
  close: string,
): Reading {
  const context = contextOf(scanner, parts, options);
  const markers = [...context.opens, ...context.starts];
  const thoughts = new Prose(parts.reasoning);
  let triedUntil = 0;
  while ((yield* scanner.skipTo([close, ...markers], thoughts.write)) && !(yield* scanner.take(close))) {
    const { position } = scanner;
    if (position >= triedUntil) {
      const held = new HeldCalls();
      let isCall: boolean;
      do {
        const isTagged = yield* ahead(scanner, scanner.take(...context.opens));
        isCall = isTagged
          ? isOnlyCalls(yield* readBlock(context, held, true))
          : yield* readUntaggedBlock(context, held, thoughts.startsLine);
      } while (isCall && (yield* ahead(scanner, scanner.take(...markers))));
      if (isCall && (yield* scanner.take(close))) yield* scanner.skipSpace();
      if (isCall && (yield* hasEndedTurn(scanner))) {
        held.release(sinkOf(parts, parts.content), options.parallel);
        return;
      }
      triedUntil = scanner.position;
    }
    scanner.position = position + 1;
    thoughts.write(scanner.textFrom(position));
  }
}

/** Reads one of gpt-oss's messages from its header on, if the recipient is a tool. Otherwise it reads nothing. */
export function* readCallMessage(
  scanner: Scanner,
  parts: ReplyParts,
  options: CallReading,
): Reading<boolean | "last"> {
  const source = { ...contextOf(scanner, parts, options), ends: ["<|end|>", "<|start|>"] };
  const { position } = scanner;
  yield* scanner.skipTo(["<|message|>", "{", "<|end|>"], () => {});
  // The header's opening, which has been read, may be " to=".
  const header = scanner.textFrom(Math.max(position - "to=".length, 0));
  const name = [...header.matchAll(/(?:to= ?|(?=functions\.))([\w.-]+)/g)]
    .map(([, recipient = ""]) => findTool(source, recipient))
    .find(Boolean);
  do yield* scanner.skipSpace();
  while (yield* scanner.take("<|message|>"));
  if (name && (yield* readArguments(source, sinkOf(parts, parts.content), name))) {
    if (!options.parallel) return "last";
    yield* scanner.match(CLOSER_OR_SPACE);
    return true;
  }
  scanner.position = position;
  return false;
}

/** Reads an opening tag, one call or a list of them, and a closing tag. Any of the tags may be missing or doubled. */
function* readBlock(context: Context, sink: CallSink, parallel: boolean): Reading<Block> {
  const { scanner, opens, syntax } = context;
  const block = { callCount: 0, isWhole: true, hasClosingTag: false, text: "" };
  let textStart = scanner.position;
  let fence: string[] = [];
  let isTagged = false;
  for (;;) {
    yield* scanner.skipSpace();
    const opening = yield* scanner.take(...opens, "[", "```json", "```");
    if (!opening) break;
    isTagged ||= opens.includes(opening);
    if (opening.startsWith("```")) fence = ["```"];
  }
  for (let hasMore = true; hasMore; ) {
    const outcome = yield* readCall(context, sink, isTagged);
    if (!outcome) return { ...block, text: scanner.textFrom(textStart) };
    block.callCount++;
    block.isWhole &&= outcome === "whole";
    if (!parallel) return block;

    do yield* scanner.match(CLOSER_OR_SPACE);
    while (yield* scanner.take("</function>", "</parameter>", ...fence));
    textStart = scanner.position;
    const separator = yield* scanner.match(/^[\s,;]/);
    hasMore = separator
      ? !(yield* scanner.take("]")) && !(yield* isAtTag(context))
      : !!(yield* ahead(scanner, scanner.take('{"name"', ...FUNCTION_OPENS)));
  }
  yield* scanner.skipSpace();
  while (syntax.close && (yield* scanner.take(syntax.close))) {
    block.hasClosingTag = true;
    yield* scanner.skipSpace();
  }
  return block;
}

const isOnlyCalls = ({ callCount, isWhole, text }: Block) => callCount > 0 && isWhole && !text;

/** Reads calls that lack their opening tag. Returns false unless their closing tag and position show that they are calls. */
function* readUntaggedBlock(context: Context, held: HeldCalls, startsLine: boolean): Reading<boolean> {
  const { scanner, opens, starts, syntax, visible } = context;
  const start = scanner.position;
  const block = yield* readBlock(context, held, true);
  if (!isOnlyCalls(block) || held.hasStrayText) return false;
  // A mention of a call may have run on into a real one.
  if (opens.some((open) => visible(scanner.textFrom(start)).includes(open))) return false;
  if (block.hasClosingTag && startsLine) return true;
  const isLast =
    (yield* hasEndedTurn(scanner)) || !!(yield* ahead(scanner, scanner.take(...opens, ...starts)));
  return isLast && (block.hasClosingTag || (startsLine && !!syntax.form.isMarkup));
}

function* hasEndedTurn(scanner: Scanner): Reading<boolean> {
  return !(yield* scanner.peek()) && !scanner.isCut;
}

/** Calls that are kept from the stream until it is known that the model meant them. */
class HeldCalls implements CallSink {
  hasStrayText = false;
  readonly #calls: { name: string; json: string }[] = [];

  readonly start = (name: string): void => {
    this.#calls.push({ name, json: "" });
  };

  readonly arguments: Write = (json) => {
    const call = this.#calls.at(-1);
    if (call) call.json += json;
  };

  readonly stray: Write = () => {
    this.hasStrayText = true;
  };

  /** Returns how many it passed on. */
  release(sink: CallSink, parallel: boolean): number {
    const calls = parallel ? this.#calls : this.#calls.slice(0, 1);
    for (const { name, json } of calls) {
      sink.start(name);
      sink.arguments(json);
    }
    return calls.length;
  }
}

/** The text around calls. It holds back the white space at its end, and knows where in Markdown it stands. */
class Prose {
  startsLine = true;
  /** Both a span and a block of code open with an odd number of backticks. */
  isInCode = false;
  readonly #text: TrimmedEnd;

  constructor(write: Write, earlierText = "") {
    this.#text = new TrimmedEnd(write);
    this.#follow(earlierText);
  }

  get heldSpace(): string {
    return this.#text.held;
  }

  readonly write: Write = (text) => {
    this.#follow(text);
    this.#text.write(text);
  };

  #follow(text: string): void {
    for (const character of text) {
      if (character === "`") this.isInCode = !this.isInCode;
      if (character !== " ") this.startsLine = character === "\n";
    }
  }
}
