/** In XML a string has no quotes, so only the schema tells the number 3 from the text "3". */
import { anObject, type Json } from "../../fields.ts";
import { resolvePointer } from "../grammar/pointer.ts";

const TYPES = ["string", "number", "boolean", "null", "array", "object"] as const;
export type Types = readonly (typeof TYPES)[number][];

const MOST_DEPTH = 200;
/** What a value of each other type looks like, as a pattern. */
const LOOKS = {
  number: String.raw`-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$`,
  boolean: String.raw`([tT]rue|[fF]alse)\s*$`,
  null: String.raw`(null|None)\s*$`,
  array: String.raw`\[`,
  object: String.raw`\{`,
};

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The types that a parameter may have. Any JSON will do as `root`: what cannot be read rules out nothing. */
export function parameterTypes(root: Json, key: string): Types {
  const ofValue = combined(root, (schema) => {
    const { type, nullable } = schema;
    const named = [type, nullable === true ? "null" : []].flat();
    const constants = Object.hasOwn(schema, "const") ? [schema.const] : schema.enum;
    return TYPES.filter(
      (each) =>
        (type === undefined || named.includes(each) || (each === "number" && named.includes("integer"))) &&
        (!Array.isArray(constants) || constants.some((value) => typeOf(value) === each)),
    );
  });
  return combined(root, ({ properties, additionalProperties }) =>
    ofValue(
      anObject.accepts(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
    ),
  )(root);
}

/** The pattern of the strings that will not be read as another of `types`. Undefined if there is no other. */
export function textPattern(types: Types): string | undefined {
  const looks = types.flatMap((type) => (type === "string" ? [] : LOOKS[type]));
  return looks.length > 0 ? String.raw`^(?!\s*(${looks.join("|")}))` : undefined;
}

/** Extends `own`, which looks at one schema's own keywords, over `$ref`, `allOf`, `anyOf` and `oneOf`. */
function combined(root: Json, own: (schema: Json) => Types): (schema: unknown) => Types {
  const known = new Map<Json, Types>();
  function typesOf(schema: unknown, depth = 0): Types {
    if (!anObject.accepts(schema) || depth > MOST_DEPTH) return schema === false ? [] : TYPES;
    const seen = known.get(schema);
    if (seen) return seen;
    // Recorded first, so that a `$ref` back to this schema ends the recursion.
    known.set(schema, TYPES);
    const { $ref, allOf, anyOf, oneOf } = schema;
    const each = (list: unknown) => [list].flat().map((item) => typesOf(item, depth + 1));
    const target = typeof $ref === "string" ? resolvePointer(root, $ref) : undefined;
    const demands = [own(schema), ...each(target), ...each(allOf), each(anyOf).flat(), each(oneOf).flat()];
    const types = TYPES.filter((type) => demands.every((demand) => demand.includes(type)));
    known.set(schema, types);
    return types;
  }
  return typesOf;
}
