/**
 * Typed access to config.json. Every number that sizes a loop or a buffer passes through here, so a bad
 * one is refused by name before anything is built from it.
 */
import { ShaderLMError } from "../../src/graph/index.ts";

export type ConfigValues = Readonly<Record<string, unknown>>;

/** The largest counts that a config may give, each far above any published model's. */
export const LIMITS = {
  layers: 1024,
  heads: 1024,
  headSize: 4096,
  experts: 2 ** 16,
  taps: 64,
  width: 2 ** 20,
  vocabulary: 2 ** 22,
  positions: 2 ** 31,
} as const;

/** Scales, bases and epsilons stay well inside float32, in which the kernels hold them. */
const SMALLEST_NUMBER = 1e-30;
const LARGEST_NUMBER = 1e30;
const MAX_QUOTED_CHARACTERS = 60;

/** One object of config.json. As in transformers, a key set to null is unset, whatever its default. */
export class Config {
  readonly #values: ConfigValues;
  /** The dotted path of each key that is not at the top of the file, for messages. */
  readonly #paths: ReadonlyMap<string, string>;
  readonly #prefix: string;

  constructor(values: ConfigValues, prefix = "", paths: ReadonlyMap<string, string> = new Map()) {
    this.#values = values;
    this.#prefix = prefix;
    this.#paths = paths;
  }

  /** Fills the keys that the file leaves out. A default that is a section also fills a null, as in transformers. */
  withDefaults(defaults: ConfigValues): Config {
    const sections = Object.entries(defaults).filter(
      ([key, value]) => typeof value === "object" && !this.has(key),
    );
    return this.with({ ...defaults, ...this.#values, ...Object.fromEntries(sections) });
  }

  /** Sets keys, whatever the file says. */
  with(values: ConfigValues): Config {
    return new Config({ ...this.#values, ...values }, this.#prefix, this.#paths);
  }

  /** Lets the blocks read a family's own spellings: `{ hidden_size: "n_embd" }`. Messages keep the file's. */
  withAliases(aliases: Readonly<Record<string, string>>): Config {
    const given = Object.entries(aliases).filter(([, alias]) => this.has(alias));
    const values = Object.fromEntries(given.map(([key, alias]) => [key, this.#values[alias]]));
    return this.overriddenBy(
      new Config(values, "", new Map(given.map(([key, alias]) => [key, this.#path(alias)]))),
    );
  }

  /** Lays `other` over this object, for settings that a file may spread over two places. */
  overriddenBy(other: Config): Config {
    const paths = other.keys.map((key) => [key, other.#path(key)] as const);
    return new Config(
      { ...this.#values, ...other.#values },
      this.#prefix,
      new Map([...this.#paths, ...paths]),
    );
  }

  get keys(): string[] {
    return Object.keys(this.#values);
  }

  get isEmpty(): boolean {
    return this.keys.length === 0;
  }

  has(key: string): boolean {
    return this.#values[key] !== undefined && this.#values[key] !== null;
  }

  is(key: string, value: string | number | boolean): boolean {
    return this.#values[key] === value;
  }

  /** A whole number from `least` to `most`. */
  count(key: string, most: number, least = 1): number {
    const value = this.#values[key];
    if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
    throw this.invalid(key, `a whole number from ${least} to ${most}`);
  }

  positive(key: string): number {
    const value = this.#values[key];
    if (typeof value === "number" && value >= SMALLEST_NUMBER && value <= LARGEST_NUMBER) return value;
    throw this.invalid(key, `a number from ${SMALLEST_NUMBER} to ${LARGEST_NUMBER}`);
  }

  /** Undefined when unset. */
  optionalPositive(key: string): number | undefined {
    return this.has(key) ? this.positive(key) : undefined;
  }

  /** False when unset. */
  flag(key: string): boolean {
    const value = this.#values[key] ?? false;
    if (typeof value === "boolean") return value;
    throw this.invalid(key, "true or false");
  }

  text(key: string): string {
    const value = this.#values[key];
    if (typeof value === "string") return value;
    throw this.invalid(key, "a string");
  }

  /** What `choices` holds under the name that the config gives. */
  choice<Value>(key: string, choices: Readonly<Record<string, Value>>): Value {
    const name = this.text(key);
    const found = Object.entries(choices).find(([known]) => known === name);
    if (found) return found[1];
    throw this.unsupported(key, `the supported values are ${Object.keys(choices).join(", ")}`);
  }

  /** A nested object, empty when unset. */
  section(key: string): Config {
    const value = this.#values[key] ?? {};
    if (typeof value !== "object" || Array.isArray(value)) throw this.invalid(key, "an object");
    return new Config({ ...value }, `${this.#path(key)}.`);
  }

  /** Each item of a list as `read` gives it, and none when unset. */
  list<Item>(key: string, read: (items: Config, index: string) => Item): Item[] {
    const value = this.#values[key] ?? [];
    if (!Array.isArray(value)) throw this.invalid(key, "a list");
    const items = new Config(Object.fromEntries(value.entries()), `${this.#path(key)}.`);
    return value.map((_, index) => read(items, `${index}`));
  }

  invalid(key: string, expected: string): ShaderLMError {
    return new ShaderLMError("invalid-config", `${this.describe(key)}; it must be ${expected}.`);
  }

  unsupported(key: string, reason: string): ShaderLMError {
    return new ShaderLMError("unsupported-config", `${this.describe(key)}; ${reason}.`);
  }

  /** The start of a message, such as `In config.json, "hidden_act" is "relu"`. */
  describe(key: string): string {
    const value = JSON.stringify(this.#values[key]) ?? "missing";
    const quoted = value.length > MAX_QUOTED_CHARACTERS ? `${value.slice(0, MAX_QUOTED_CHARACTERS)}…` : value;
    return `In config.json, "${this.#path(key)}" is ${quoted}`;
  }

  #path(key: string): string {
    return this.#paths.get(key) ?? `${this.#prefix}${key}`;
  }
}
