/** A JSON schema as the grammar needs it: plain rules, and choices among other schemas. */
import { ShaderLMError } from "../../error.ts";
import type { Pattern } from "./pattern-syntax.ts";

/** A number is an "integer" or a "fraction", and a boolean "true" or "false", so that kinds never overlap. */
export const KINDS = ["object", "array", "string", "integer", "fraction", "true", "false", "null"] as const;
export type Kind = (typeof KINDS)[number];

/** Leaves a keyword to the model, or refuses it if the schema is strict. The reason completes "..., since". */
export type LeaveToModel = (reason: string) => void;

/** What one schema asks of a value by itself. */
export interface Rules {
  kinds?: readonly Kind[];
  /** Both bounds are inclusive. */
  minimum?: number;
  maximum?: number;
  divisors?: number[];
  /** A string is one of these. */
  texts?: ReadonlySet<string>;
  patterns?: Pattern[];
  minLength?: number;
  maxLength?: number;
  prefixItems?: Schema[];
  items?: Schema;
  minItems?: number;
  maxItems?: number;
  /** This and `minProperties` can be enforced only in some cases, which the reader cannot yet tell apart. */
  uniqueItems?: { leaveToModel: LeaveToModel };
  properties?: Map<string, Schema>;
  patternProperties?: Map<Pattern, Schema>;
  required?: string[];
  additionalProperties?: Schema;
  propertyNames?: Schema;
  minProperties?: { count: number; leaveToModel: LeaveToModel };
  maxProperties?: number;
  /** A keyword that is left to the model, such as `then`, may need properties that are declared nowhere else. */
  needsUndeclared?: true;
}

export interface Schema {
  id: number;
  path: string;
  rules: Rules;
  /** A value also satisfies one schema of each of these lists. */
  choices: Schema[][];
  /** The list of `choices` that came from `oneOf`. */
  oneOf?: Schema[];
  /** The property that OpenAPI's `discriminator` names. */
  tag?: string;
  /** One of the schema's own keywords is left to the model. */
  isLoose?: true;
}

let nextId = 0;

export function createSchema(path: string, rules: Rules, choices: Schema[][] = []): Schema {
  return { id: nextId++, path, rules, choices };
}

/** `roots`, and every schema that they lead to. */
export function reachableFrom(...roots: Schema[]): Set<Schema> {
  const found = new Set(roots);
  for (const { rules, choices } of found) {
    const { prefixItems, items, properties, patternProperties, additionalProperties, propertyNames } = rules;
    const lists = [prefixItems, properties?.values(), patternProperties?.values(), ...choices];
    for (const list of [...lists, [items, additionalProperties, propertyNames]])
      for (const schema of list ?? []) if (schema) found.add(schema);
  }
  return found;
}

export function refuse(path: string, reason: string): never {
  throw new ShaderLMError("invalid-request", `${path} ${reason}.`);
}
