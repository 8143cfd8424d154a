/** The limits on a chat request's size. Each part is charged before any work is spent on it. */
import { ShaderLMError } from "../error.ts";

/** Messages, content parts, tool calls and JSON values. */
const MAX_ITEMS = 100_000;
/** The setup is the tools, the response schema and the template's variables. */
const MAX_SETUP_CHARACTERS = 1_000_000;
/** Lower than MAX_ITEMS, since a template takes far longer over a JSON value of a tool than over a message. */
const MAX_SETUP_VALUES = 32_768;
const MAX_JSON_DEPTH = 100;

export class RequestBudget {
  #items = 0;
  #setupCharacters = 0;
  #setupValues = 0;

  /** Counts a list's items against the limit, and returns the list. */
  take<Item>(items: Item[], name: string): Item[] {
    this.#addItems(items.length, name);
    return items;
  }

  /** As `copy`, for a tool, a schema or variables, which have limits of their own. */
  copySetup<Data>(data: Data, name: string): Data {
    const over = (limit: string) =>
      tooLarge(name, `${limit} in its tools, response_format and chat_template_kwargs`);
    return this.copy(data, name, (characters) => {
      this.#setupCharacters += characters;
      if (this.#setupCharacters > MAX_SETUP_CHARACTERS) throw over(`${MAX_SETUP_CHARACTERS} characters`);
      if (++this.#setupValues > MAX_SETUP_VALUES) throw over(`${MAX_SETUP_VALUES} JSON values`);
    });
  }

  /** A deep copy through JSON, not structuredClone, which refuses the proxies that UI frameworks wrap their state in. */
  copy<Data>(data: Data, name: string, onValue?: (characters: number) => void): Data {
    const depths = new WeakMap<object, number>();
    const visit = (holder: object, key: string, value: unknown) => {
      const depth = (depths.get(holder) ?? 0) + 1;
      if (depth > MAX_JSON_DEPTH) throw new RangeError(`it is more than ${MAX_JSON_DEPTH} levels deep`);
      this.#addItems(1, name);
      onValue?.((Array.isArray(holder) ? 0 : key.length) + (typeof value === "string" ? value.length : 0));
      if (typeof value === "function") throw new TypeError(`"${key}" is a function`);
      if (typeof value === "object" && value !== null) depths.set(value, depth);
      return value;
    };
    try {
      return JSON.parse(
        JSON.stringify(data, function (key, value) {
          return visit(this, key, value);
        }),
      );
    } catch (cause) {
      if (cause instanceof ShaderLMError) throw cause;
      throw new ShaderLMError("invalid-request", `${name} must be JSON data (${cause}).`, { cause });
    }
  }

  #addItems(count: number, name: string): void {
    this.#items += count;
    if (this.#items > MAX_ITEMS) throw tooLarge(name, `${MAX_ITEMS} messages, parts, calls and JSON values`);
  }
}

const tooLarge = (name: string, limit: string) =>
  new ShaderLMError("invalid-request", `${name} takes the request over its limit of ${limit}.`);
