/**
 * Jinja as transformers runs it: Python's jinja2 in its immutable sandbox, with `trim_blocks`, `lstrip_blocks` and
 * loop controls. A prompt that differs by a character is another prompt, so values behave as Python's do, and what
 * is not implemented is an error.
 *
 *   source ─ lexer.ts ─ parse.ts ─ syntax tree ─ interpreter.ts ─ text
 *
 * Start with values.ts, which maps Python's values to JavaScript's. budget.ts limits time and memory.
 */
import { withBudget } from "./budget.ts";
import { GLOBALS } from "./globals.ts";
import { capture } from "./interpreter.ts";
import { parse } from "./parse.ts";
import { Scope } from "./scope.ts";
import { forgetLastText } from "./text.ts";
import type { Dict, Value } from "./values.ts";

const MAX_SOURCE_LENGTH = 500_000;
/** What a template may use whatever its input. */
const BASE = { steps: 1_000_000, length: 1_000_000 };
/** What it may use for each character of input. JSON may escape one character as six. */
const PER_CHARACTER = { steps: 8, length: 8 };
const STEPS_PER_VALUE = 400;
/** Many templates search the conversation once for each message. Gemma 4's takes 7. */
const STEPS_PER_PAIR_OF_MESSAGES = 8;
/** Some search the calls for each result, and the results for each call. Kimi K3's takes about 130. */
const STEPS_PER_PAIR_OF_CALLS = 160;
const MAX_STEPS = 32_000_000;

export type Render = (variables: Readonly<Record<string, unknown>>) => string;

export function compileTemplate(source: string): Render {
  if (source.length > MAX_SOURCE_LENGTH) throw new Error(`it is longer than ${MAX_SOURCE_LENGTH} characters`);
  const program = parse(source);
  return (variables) => {
    const size = { characters: 0, values: 0 };
    const given = fromJson(variables, size) as Dict;
    const linear = BASE.steps + PER_CHARACTER.steps * size.characters + STEPS_PER_VALUE * size.values;
    const messages = variables.messages as { tool_calls?: unknown[] }[];
    const calls = messages.flatMap(({ tool_calls }) => tool_calls ?? []);
    const quadratic =
      STEPS_PER_PAIR_OF_MESSAGES * messages.length ** 2 + STEPS_PER_PAIR_OF_CALLS * calls.length ** 2;
    const steps = Math.min(linear + quadratic, MAX_STEPS);
    const length = BASE.length + PER_CHARACTER.length * (size.characters + 4 * size.values);
    const scope = new Scope(undefined, new Map([...Object.entries(GLOBALS), ...given]));
    // A string that the last render left cached must not change this one's count of steps.
    forgetLastText();
    return withBudget({ steps, memorySteps: linear, length }, () => capture(program, scope));
  };
}

/** A copy of the data, as Python would read it from JSON. Adds to `size` on the way. */
function fromJson(data: unknown, size: { characters: number; values: number }): Value {
  size.values++;
  if (typeof data === "string") size.characters += data.length;
  if (typeof data === "string" || typeof data === "boolean") return data;
  if (typeof data === "number") return /^-?\d+$/.test(String(data)) ? BigInt(String(data)) : data;
  if (typeof data !== "object" || data === null) return null;
  if (Array.isArray(data)) return Array.from(data, (item) => fromJson(item, size));
  const members = Object.entries(data).filter(([, item]) => item !== undefined);
  return new Map(members.map(([key, item]) => [fromJson(key, size), fromJson(item, size)]));
}
