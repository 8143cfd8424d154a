/** Earlier calls whose arguments are no JSON object, as when the token limit cut them off. Templates need an object. */
import { anObject, type Json } from "../../fields.ts";
import type { Message } from "../chat-template.ts";
import type { ControlTokens } from "../control-tokens.ts";
import { Scanner } from "../reply/scanner.ts";
import { parseJson, readValue } from "./arguments.ts";

/** As for whole arguments. Escaping and rendering are recursive. */
const MAX_DEPTH = 100;

/** Truncation encodes a message many times. */
const mended = new WeakMap<object, Json>();

/** It must come before escaping, which would not find a control token that JSON's own escapes spell. */
export function mendCalls(message: Message, controls: ControlTokens): Message {
  const calls = message.tool_calls?.map((call) => {
    const { name, brokenArguments } = call.function;
    if (brokenArguments === undefined) return call;
    const values = mended.get(call) ?? readBroken(brokenArguments, controls);
    mended.set(call, values);
    return { ...call, function: { name, arguments: values } };
  });
  return calls ? { ...message, tool_calls: calls } : message;
}

/** Reads the text as a call that a model left unfinished: what is open is closed. Text with no object gives none. */
function readBroken(text: string, controls: ControlTokens): Json {
  const scanner = new Scanner(controls);
  // The scanner takes a lone surrogate for the mark of a control token.
  scanner.push(text.replace(/\p{Surrogate}/gu, "\ufffd"));
  scanner.end(false);
  let json = "";
  const source = { scanner, schemas: new Map(), isExact: false, ends: [], visible: (part: string) => part };
  // The scanner has the whole text, so the reader never waits.
  readValue(source, (piece) => (json += piece)).next();
  const values = parseJson(json);
  return anObject.accepts(values) && isWithin(MAX_DEPTH, values) ? values : {};
}

function isWithin(depth: number, value: unknown): boolean {
  if (depth === 0) return false;
  return typeof value !== "object" || Object.values(value ?? {}).every((item) => isWithin(depth - 1, item));
}
