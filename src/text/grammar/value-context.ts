import type { Alternatives } from "./alternatives.ts";
import type { Schema } from "./schema.ts";
import type { StringStyle } from "./strings.ts";
import type { Grammar, Terms } from "./terms.ts";

/** What the grammars of arrays and objects need of `values.ts`, which builds their items and properties. */
export interface ValueContext {
  terms: Terms;
  alternatives: Alternatives;
  strings: StringStyle;
  /** Set if keys need no quotes. */
  bareKeys: StringStyle | undefined;
  space: Grammar;
  comma: Grammar;
  word(kind: "true" | "false" | "null"): Grammar;
  /** The values that satisfy all of `schemas`. If such a value is a string, it is written in `style`. */
  grammarOf(schemas: Schema[], style?: StringStyle): Grammar;
}
