/**
 * The one reader of JSON-like objects: requests, options and a checkpoint's config files. Each field is checked
 * against a rule as it is read, and an error names the field, the rule and the value.
 */
import { type ErrorCode, ShaderLMError } from "./error.ts";

export type Json = Record<string, unknown>;

/** Scales, RoPE bases and epsilons stay well inside float32, in which the kernels hold them. */
const FLOAT_RANGE = [1e-30, 1e30] as const;
const MAX_QUOTED_CHARACTERS = 60;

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

export function stringUpTo(most: number): Rule<string> {
  return rule(
    `a string of up to ${most} characters`,
    (value) => typeof value === "string" && value.length <= most,
  );
}

export const aBoolean = oneOf(true, false);
export const aString = rule<string>("a string", (value) => typeof value === "string");
export const anArray = rule<unknown[]>("an array", Array.isArray);
export const aSignal = rule<AbortSignal>("an AbortSignal", (value) => value instanceof AbortSignal);
export const aFunction = <Value>() => rule<Value>("a function", (value) => typeof value === "function");
export const aPositiveNumber = rule<number>(
  "a number above 0",
  (value) => Number.isFinite(value) && Number(value) > 0,
);
export const anObject = rule<Json>(
  "a plain object",
  // A Map or an AbortSignal has no fields to read, and would pass for an empty object.
  (value) => Object.prototype.toString.call(value) === "[object Object]",
);

export function check<Value>(value: unknown, expectation: Rule<Value>, name: string, code: ErrorCode): Value {
  if (expectation.accepts(value)) return value;
  throw new ShaderLMError(code, `${name} must be ${expectation.expected}, but is ${describe(value)}.`);
}

const shortened = (text: string) =>
  text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}…` : text;

function describe(value: unknown): string {
  if (value === undefined) return "missing";
  if (typeof value === "string") return JSON.stringify(shortened(value));
  if (Array.isArray(value)) return `an array of length ${value.length}`;
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

/** Deep equality that recurses only as far as `known` does, so `value` may be huge or circular. */
function isSame(known: unknown, value: unknown): boolean {
  if (Array.isArray(known))
    return (
      Array.isArray(value) &&
      value.length === known.length &&
      known.every((item, at) => isSame(item, value[at]))
    );
  if (!anObject.accepts(known) || !anObject.accepts(value)) return known === value;
  return Object.keys({ ...known, ...value }).every((key) => isSame(known[key], value[key]));
}

/** A null field counts as absent, as in OpenAI's API and in transformers. */
export class Fields {
  readonly #values: ReadonlyMap<string, unknown>;
  readonly #read = new Set<string>();
  readonly #name: string;
  readonly #code: ErrorCode;
  /** A key as the file spells it, with the dotted path of its section. */
  #pathOf = (key: string) => key;

  /** `name` and `code` go into errors: `"seed" in <name> must be …`. */
  constructor(object: unknown, name: string, code: ErrorCode = "invalid-config") {
    this.#values = new Map(Object.entries(check(object, anObject, name, code)));
    this.#name = name;
    this.#code = code;
  }

  get keys(): string[] {
    return [...this.#values.keys()];
  }

  get isEmpty(): boolean {
    return this.#values.size === 0;
  }

  has(key: string): boolean {
    return (this.#values.get(key) ?? null) !== null;
  }

  is(key: string, value: string | number | boolean): boolean {
    return this.#values.get(key) === value;
  }

  required<Value>(key: string, expectation: Rule<Value>): Value {
    const value = this.#values.get(key) ?? undefined;
    this.#read.add(key);
    if (expectation.accepts(value)) return value;
    throw this.invalid(key, expectation.expected);
  }

  optional<Value>(key: string, expectation: Rule<Value>): Value | undefined {
    return this.has(key) ? this.required(key, expectation) : undefined;
  }

  count(key: string, most: number, least = 1): number {
    return this.required(key, integerFrom(least, most));
  }

  positive(key: string): number {
    return this.required(key, numberFrom(...FLOAT_RANGE));
  }

  optionalPositive(key: string): number | undefined {
    return this.optional(key, numberFrom(...FLOAT_RANGE));
  }

  /** False when absent. */
  flag(key: string): boolean {
    return this.optional(key, aBoolean) ?? false;
  }

  text(key: string): string {
    return this.required(key, aString);
  }

  /** The entry of `choices` that the field names. Any other name is unsupported. */
  choice<Value>(key: string, choices: Readonly<Record<string, Value>>): Value {
    const name = this.text(key);
    if (Object.hasOwn(choices, name)) return choices[name] as Value;
    throw this.unsupported(key, `the supported values are ${Object.keys(choices).join(", ")}`);
  }

  /** A nested object, empty when absent. */
  section(key: string): Fields {
    return this.#derive(this.optional(key, anObject) ?? {}, (inner) => `${this.#pathOf(key)}.${inner}`);
  }

  /** Maps an array's items through `read`. An absent array is empty. */
  list<Item>(key: string, read: (items: Fields, index: string) => Item): Item[] {
    const array = this.optional(key, anArray) ?? [];
    const items = this.with({ [key]: { ...array } }).section(key);
    return array.map((_, index) => read(items, `${index}`));
  }

  /** A copy with these keys set. */
  with(values: Json): Fields {
    return this.#derive({ ...Object.fromEntries(this.#values), ...values }, this.#pathOf);
  }

  /** Fills the keys that are left out. As in transformers, only a default that is an object also replaces a null. */
  withDefaults(defaults: Json): Fields {
    const isUsed = ([key, value]: [string, unknown]) =>
      typeof value === "object" ? !this.has(key) : !this.#values.has(key);
    return this.with(Object.fromEntries(Object.entries(defaults).filter(isUsed)));
  }

  /** Reads other spellings of keys, such as `{ hidden_size: "n_embd" }`. Errors keep the file's spelling. */
  withAliases(aliases: Readonly<Record<string, string>>): Fields {
    const given = Object.entries(aliases).filter(([, alias]) => this.has(alias));
    const values = Object.fromEntries(given.map(([key, alias]) => [key, this.#values.get(alias)]));
    return this.overriddenBy(this.#derive(values, (key) => this.#pathOf(aliases[key] ?? key)));
  }

  /** Merges `other` over this object, for settings that a file may spread over two places. */
  overriddenBy(other: Fields): Fields {
    const values = Object.fromEntries([...this.#values, ...other.#values]);
    return this.#derive(values, (key) => (other.#values.has(key) ? other : this).#pathOf(key));
  }

  /** Accepts fields that have no effect, such as labels. */
  skip(...keys: string[]): void {
    for (const key of keys) this.#read.add(key);
  }

  /**
   * Refuses every field that was not read, so that a misspelt or unsupported one is never ignored. `harmless`
   * holds, for unsupported fields, the one value that is accepted because it has no effect.
   */
  refuseTheRest(harmless: Readonly<Json> = {}): void {
    for (const [key, value] of this.#values) {
      if (this.#read.has(key) || !this.has(key)) continue;
      const isKnown = Object.hasOwn(harmless, key);
      if (isKnown && isSame(harmless[key], value)) continue;
      const exception = isKnown ? `, except as ${JSON.stringify(harmless[key])}` : "";
      throw new ShaderLMError(this.#code, `${this.#nameOf(key)} is not supported${exception}.`);
    }
  }

  invalid(key: string, expected: string): ShaderLMError {
    const found = describe(this.#values.get(key) ?? undefined);
    return new ShaderLMError(this.#code, `${this.#nameOf(key)} must be ${expected}, but is ${found}.`);
  }

  /** For a valid setting of a checkpoint that is not implemented. */
  unsupported(key: string, reason: string, code: ErrorCode = "unsupported-config"): ShaderLMError {
    const found = shortened(JSON.stringify(this.#values.get(key)) ?? "missing");
    return new ShaderLMError(code, `In ${this.#name}, "${this.#pathOf(key)}" is ${found}; ${reason}.`);
  }

  #nameOf(key: string): string {
    return `"${this.#pathOf(shortened(key))}" in ${this.#name}`;
  }

  #derive(values: Json, pathOf: (key: string) => string): Fields {
    const fields = new Fields(values, this.#name, this.#code);
    fields.#pathOf = pathOf;
    return fields;
  }
}
