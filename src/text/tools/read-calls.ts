/** Finds the tool calls in an answer. Text that only resembles a call stays in the content, as the model wrote it. */
import type { ReplyParts } from "../reply/reader.ts";
import { type Reading, type Scanner, TrimmedEnd } from "../reply/scanner.ts";
import type { Schemas } from "./forms.ts";
import type { CallSyntax } from "./syntaxes.ts";

export interface CallReading {
  syntax: CallSyntax;
  schemas: Schemas;
  /** False ends the reply after its first call. */
  parallel: boolean;
  /** The content is JSON, whose strings may hold anything, so calls come first or not at all. */
  onlyAtStart: boolean;
}

export function* readCalls(scanner: Scanner, parts: ReplyParts, options: CallReading): Reading {
  const { syntax, schemas, parallel } = options;
  const { form, close = "" } = syntax;
  const opens = syntax.opens.filter(Boolean);
  const isBare = syntax.opens.includes("");
  const content = new TrimmedEnd(parts.content);
  let callCount = 0;

  /** Reads one block of calls. Where no call follows, the scanner rewinds to its checkpoint. */
  function* readBlock(): Reading<boolean> {
    const countBefore = callCount;
    yield* scanner.skipSpace();
    yield* scanner.take("[");
    do {
      yield* scanner.skipSpace();
      if (!form.read || !(yield* form.read(scanner, parts, schemas))) {
        scanner.rewind();
        return callCount > countBefore;
      }
      callCount++;
      if (!parallel) return true;
      scanner.checkpoint();
      yield* scanner.skipSpace();
    } while (yield* scanner.take(",", ";"));
    for (const closing of ["]", close]) {
      yield* scanner.take(closing);
      yield* scanner.skipSpace();
    }
    return true;
  }

  scanner.checkpoint();
  yield* scanner.skipSpace();
  if ((yield* scanner.take(...opens)) || isBare) yield* readBlock();
  else scanner.rewind();
  const laterOpens = options.onlyAtStart && callCount === 0 ? [] : opens;
  while (parallel || callCount === 0) {
    const open = yield* scanner.until(laterOpens, content.write);
    if (open === undefined) break;
    scanner.checkpoint();
    if (!(yield* readBlock())) content.write(scanner.spell(open));
  }
  if (callCount === 0) parts.content(content.held);
}
