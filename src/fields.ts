/**
 * Reads objects that come from callers or files. Each field is taken against a rule, and whatever is
 * left over at the end is refused, so a misspelt or unsupported field is never silently ignored.
 */
import { type ErrorCode, ShaderLMError } from "./error.ts";

export interface Rule<Value> {
  /** Completes "… must be". */
  expected: string;
  accepts(value: unknown): value is Value;
}

export function rule<Value>(expected: string, test: (value: unknown) => boolean): Rule<Value> {
  return { expected, accepts: (value): value is Value => test(value) };
}

export function numberFrom(least: number, most: number): Rule<number> {
  return rule(
    `a number from ${least} to ${most}`,
    (value) => typeof value === "number" && value >= least && value <= most,
  );
}

export function integerFrom(least: number, most = Infinity): Rule<number> {
  return rule(
    most === Infinity ? `an integer, ${least} or more` : `an integer from ${least} to ${most}`,
    (value) => Number.isSafeInteger(value) && Number(value) >= least && Number(value) <= most,
  );
}

export function oneOf<const Value>(...values: Value[]): Rule<Value> {
  return rule(values.map((value) => JSON.stringify(value)).join(" or "), (value) =>
    values.includes(value as Value),
  );
}

export const aBoolean = oneOf(true, false);
export const aString = rule<string>("a string", (value) => typeof value === "string");
export const aSignal = rule<AbortSignal>("an AbortSignal", (value) => value instanceof AbortSignal);
export const aPositiveNumber = rule<number>(
  "a number above 0",
  (value) => Number.isFinite(value) && Number(value) > 0,
);
export const anObject = rule<Record<string, unknown>>(
  "a plain object",
  // A Map or an AbortSignal has no fields to read, and would pass for an empty object.
  (value) => Object.prototype.toString.call(value) === "[object Object]",
);

export function check<Value>(value: unknown, expectation: Rule<Value>, name: string, code: ErrorCode): Value {
  if (expectation.accepts(value)) return value;
  throw new ShaderLMError(code, `${name} must be ${expectation.expected}, but is ${describe(value)}.`);
}

function describe(value: unknown): string {
  if (value === undefined) return "missing";
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (Array.isArray(value)) return `an array of length ${value.length}`;
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

export class Fields {
  /** Null counts as absent, as in OpenAI's API. */
  readonly #unread: Map<string, unknown>;
  readonly #name: string;
  readonly #code: ErrorCode;

  constructor(object: unknown, name: string, code: ErrorCode) {
    const entries = Object.entries(check(object, anObject, name, code));
    this.#unread = new Map(entries.filter(([, value]) => value !== undefined && value !== null));
    this.#name = name;
    this.#code = code;
  }

  required<Value>(key: string, expectation: Rule<Value>): Value {
    const value = this.#unread.get(key);
    this.#unread.delete(key);
    return check(value, expectation, `"${key}" in ${this.#name}`, this.#code);
  }

  optional<Value>(key: string, expectation: Rule<Value>): Value | undefined {
    return this.#unread.has(key) ? this.required(key, expectation) : undefined;
  }

  /** The fields of an object within this one. */
  inner(key: string, path: string): Fields {
    return new Fields(this.required(key, anObject), path, this.#code);
  }

  /** For labels and echoes, in which there is nothing to honour. */
  skip(...keys: string[]): void {
    for (const key of keys) this.#unread.delete(key);
  }

  /** `harmless` holds, for fields that are not supported, the value that asks for nothing. */
  refuseTheRest(harmless: Readonly<Record<string, unknown>> = {}): void {
    for (const [key, value] of this.#unread) {
      const allowed = Object.hasOwn(harmless, key) ? JSON.stringify(harmless[key]) : undefined;
      if (allowed !== undefined && allowed === JSON.stringify(value)) continue;
      const exception = allowed === undefined ? "" : `, except as ${allowed}`;
      throw new ShaderLMError(this.#code, `"${key}" in ${this.#name} is not supported${exception}.`);
    }
  }
}
