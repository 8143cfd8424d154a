/** Builds the grammar of a reply. Grammars of one builder share their terms, and cannot mix with another builder's. */
import { EVERY_CHARACTER, plainSpelling } from "./characters.ts";
import type { MemberSyntax } from "./objects.ts";
import { endedBy, marker, without } from "./strings.ts";
import { type Grammar, Terms, UTF8 } from "./terms.ts";
import { schemaGrammar, type ValueOptions, whitespace } from "./values.ts";

/** A string stands for that text, and a number for the control token with that id. */
type Part = Grammar | string | number;

export class GrammarBuilder {
  readonly terms = new Terms();
  /** A little whitespace, or none. */
  readonly space = whitespace(this.terms);
  /** Any UTF-8, and no control token. */
  readonly text = this.terms.repeat(plainSpelling(this.terms).oneOf(EVERY_CHARACTER), 0, Infinity);
  /** Any tokens, to the reply's end. */
  readonly anything = this.terms.anything;
  readonly #strictSchemas: readonly unknown[];
  readonly #names: string[] = [];

  /** In `strictSchemas`, a keyword that cannot be enforced is refused. In any other, it is left to the model. */
  constructor(strictSchemas: readonly unknown[] = []) {
    this.#strictSchemas = strictSchemas;
  }

  sequence(...parts: Part[]): Grammar {
    return this.terms.sequence(...parts.map((part) => this.#term(part)));
  }

  choice(...parts: Part[]): Grammar {
    return this.terms.choice(parts.map((part) => this.#term(part)));
  }

  optional(part: Part): Grammar {
    return this.choice(part, "");
  }

  repeat(part: Part, options: { min?: number; max?: number; separator?: Part } = {}): Grammar {
    const { min = 0, max = Infinity, separator = "" } = options;
    const some = this.sequence(part, this.terms.repeat(this.sequence(separator, part), min - 1, max - 1));
    if (max === 0) return this.terms.empty;
    return min === 0 ? this.optional(some) : some;
  }

  /** Text, up to and including the first marker. */
  textUntil(mark: string | number): Grammar {
    return endedBy(this.terms, this.text, mark);
  }

  /** Text that may end anywhere, and holds none of `marks`. */
  textWithout(...marks: string[]): Grammar {
    return marks.reduce((text, mark) => without(this.terms, text, mark), this.text);
  }

  /** What may follow `text` in `grammar`. Undefined if nothing that the grammar admits begins so. */
  after(grammar: Grammar, text: string): Grammar | undefined {
    let rest = grammar;
    for (const byte of UTF8.encode(text)) {
      // Each byte gets the whole work limit, as each token does when the model writes it.
      this.terms.renewWorkLimit();
      rest = this.terms.after(rest, byte);
    }
    return rest === this.terms.never ? undefined : rest;
  }

  /** One value that the schema admits, with no space around it. A schema that is refused is an "invalid-request". */
  json(schema: unknown, options: ValueOptions = {}): Grammar {
    return this.#schema(schema, options);
  }

  /** As `json`, but only an object, whatever else the schema admits. */
  object(schema: unknown, options: ValueOptions = {}): Grammar {
    return this.#schema(schema, options, "object");
  }

  /** The declared properties of an object, in order and without braces, for a tool call's own syntax. */
  members(
    schema: unknown,
    options: ValueOptions & Omit<MemberSyntax, "separator"> & { separator?: Part },
  ): Grammar {
    const separator = this.#term(options.separator ?? "");
    return this.#schema(schema, options, { ...options, separator });
  }

  #schema(schema: unknown, options: ValueOptions, form?: "object" | MemberSyntax): Grammar {
    const { name = "schema" } = options;
    const isStrict = this.#strictSchemas.includes(schema);
    const grammar = schemaGrammar(this.terms, schema, { ...options, name, isStrict }, form);
    // The work on a mask cannot be traced to one part of one schema.
    this.#names.push(name);
    this.terms.path = this.#names.length > 1 ? `One of the schemas from ${this.#names[0]} to ${name}` : name;
    return grammar;
  }

  #term(part: Part): Grammar {
    return typeof part === "object" ? part : marker(this.terms, part);
  }
}
