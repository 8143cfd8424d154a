/** Expands `$ref`, `allOf` and `anyOf` to disjunctive normal form: a choice among lists of schemas that all apply. */
import { refuse, type Schema } from "./schema.ts";
import type { Terms } from "./terms.ts";

const MOST_ALTERNATIVES = 10_000;
/** Checked again here, since references can nest deeper than the schema's text does. */
export const MOST_DEPTH = 200;

/** Schemas whose own rules a value must all satisfy. */
export type Conjunction = Schema[];

/** The ways for a value to satisfy all of `schemas`. */
export type Alternatives = (schemas: Schema[]) => Conjunction[];

export function checkDepth(depth: number, path: string): void {
  if (depth > MOST_DEPTH) refuse(path, `is more than ${MOST_DEPTH} schemas deep, by way of $ref`);
}

export function alternativesFinder(terms: Terms): Alternatives {
  const known = new Map<Schema, Conjunction[] | "open">();

  function ofOne(schema: Schema, depth: number): Conjunction[] {
    let alternatives = known.get(schema);
    if (alternatives === "open") refuse(schema.path, "refers to itself with no object or array in between");
    if (!alternatives) {
      checkDepth(depth, schema.path);
      known.set(schema, "open");
      // A mere reference has no rules. Leaving it out lets all references to a schema share its grammar.
      const own = Object.keys(schema.rules).length > 0 ? [schema] : [];
      const waysOf = (option: Schema) => {
        const ways = ofOne(option, depth + 1);
        terms.spend(ways.length >> 1);
        return ways;
      };
      alternatives = product(schema.path, [
        [own],
        ...schema.choices.map((choice) => [...new Set(choice.flatMap(waysOf))]),
      ]);
      known.set(schema, alternatives);
    }
    return alternatives;
  }

  function product(path: string, factors: Conjunction[][]): Conjunction[] {
    if (factors.some(({ length }) => length === 0)) return [];
    const count = factors.reduce((total, { length }) => total * length, 1);
    if (count > MOST_ALTERNATIVES) refuse(path, `has more than ${MOST_ALTERNATIVES} alternatives`);
    // Each index is a number whose digits pick one way from each factor.
    return Array.from({ length: count }, (_, index) => {
      let place = count;
      let work = factors.length;
      const schemas = new Set<Schema>();
      for (const ways of factors) {
        place /= ways.length;
        const way = ways[Math.floor(index / place) % ways.length] ?? [];
        for (const schema of way) schemas.add(schema);
        work += way.length;
      }
      terms.spend(work >> 2);
      return [...schemas];
    });
  }

  return (schemas) =>
    product(
      schemas[0]?.path ?? terms.path,
      [...new Set(schemas)].map((schema) => ofOne(schema, 0)),
    );
}
