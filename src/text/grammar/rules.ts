/** What several schemas' rules ask of one value together. */
import type { NumberRules } from "./numbers.ts";
import type { Pattern } from "./pattern-syntax.ts";
import { KINDS, type Kind, type Rules, type Schema } from "./schema.ts";

export function rulesOf(schemas: Schema[]): Rules[] {
  return schemas.map((schema) => schema.rules);
}

export function valuesOf<Key extends keyof Rules>(rules: Rules[], key: Key): NonNullable<Rules[Key]>[] {
  return rules.map((each) => each[key]).filter((value) => value !== undefined);
}

export function kindsOf(rules: Rules[]): Kind[] {
  return KINDS.filter((kind) => rules.every(({ kinds }) => kinds?.includes(kind) ?? true));
}

export function numberRules(rules: Rules[]): NumberRules {
  return {
    minimum: Math.max(...valuesOf(rules, "minimum")),
    maximum: Math.min(...valuesOf(rules, "maximum")),
    isInteger: !kindsOf(rules).includes("fraction"),
    divisors: [...new Set(valuesOf(rules, "divisors").flat())],
  };
}

/** The only strings that are allowed, if any rule lists them. */
export function commonTexts(rules: Rules[]): ReadonlySet<string> | undefined {
  const [fewest, ...others] = valuesOf(rules, "texts").sort((a, b) => a.size - b.size);
  if (!fewest || others.length === 0) return fewest;
  return new Set([...fewest].filter((text) => others.every((texts) => texts.has(text))));
}

export function arrayRules(rules: Rules[]): Record<"min" | "max" | "prefixLength", number> {
  return {
    min: Math.max(0, ...valuesOf(rules, "minItems")),
    max: Math.min(...valuesOf(rules, "maxItems")),
    prefixLength: Math.max(0, ...valuesOf(rules, "prefixItems").map(({ length }) => length)),
  };
}

export function itemSchemas(rules: Rules[], index: number): Schema[] {
  return rules.map(({ prefixItems, items }) => prefixItems?.[index] ?? items).filter((schema) => !!schema);
}

export function objectRules(rules: Rules[]): Record<"min" | "max", number> {
  return {
    min: Math.max(0, ...valuesOf(rules, "minProperties").map(({ count }) => count)),
    max: Math.min(...valuesOf(rules, "maxProperties")),
  };
}

export function requiredKeys(rules: Rules[]): Set<string> {
  const keys = new Set<string>();
  for (const list of valuesOf(rules, "required")) for (const key of list) keys.add(key);
  return keys;
}

export function declaredKeys(rules: Rules[]): string[] {
  const declared = valuesOf(rules, "properties").flatMap((properties) => [...properties.keys()]);
  return [...new Set([...declared, ...requiredKeys(rules)])];
}

/** The schemas of a property's value. `key` is undefined for any key that is not declared. */
export function propertySchemas(
  rules: Rules[],
  key: string | undefined,
  keyMatches: (pattern: Pattern) => boolean,
): Schema[] {
  return rules.flatMap(({ properties, patternProperties = [], additionalProperties }) => {
    const schemas = [...patternProperties].flatMap(([pattern, schema]) =>
      keyMatches(pattern) ? schema : [],
    );
    const declared = key === undefined ? undefined : properties?.get(key);
    if (declared) schemas.push(declared);
    return schemas.length > 0 ? schemas : (additionalProperties ?? []);
  });
}
