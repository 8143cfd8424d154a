/** Random schemas, from so few names and values that their parts often overlap or contradict each other. */
import { STRING_FORMATS } from "../formats.ts";

const KEYS = ["a", "b", "ab"];
const NUMBERS = [0, 1, -1, 2, 6, 0.5, 1.5, -0.1, 1e-30, 2 ** 31, 2 ** 53, 1e17, 1e21, 1e30];
const TEXTS = ["", "a", "ab", "é😀", "1", "a:b", "a@b.c", "a.", "::1.2.3.4", "12:00:00z", "2024-02-29"];
const PATTERNS = [
  "^a",
  "b$",
  "^[ab]{1,2}$",
  "^s3://[a-z]{3}$",
  "^\\d{1,4}$",
  "^[^a]{0,20}$",
  "^.{3}$",
  "^(?!a).?$",
];
const TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"];
const FORMATS = [...STRING_FORMATS.keys(), "starts_with"];

export function randomSchema(random) {
  const pick = (items) => items[Math.floor(random() * items.length)];
  const some = (make, most = 3) => Array.from({ length: 1 + random() * most }, make);
  const distinct = (items) => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
  const count = () => pick([0, 1, 2, 3]);
  const number = () => pick(NUMBERS);
  const scalar = () => pick([number(), pick(TEXTS), pick([null, true, false])]);
  const constant = () => pick([scalar(), scalar(), scalar(), [scalar()], { [pick(KEYS)]: scalar() }]);

  function schema(depth, type = pick(TYPES), mayRefer = false) {
    if (random() < 0.05) return random() < 0.7;
    const child = () => (depth > 0 ? schema(depth - 1, undefined, mayRefer) : { type: pick(TYPES) });
    const branch = () => schema(depth - 1, random() < 0.8 ? type : undefined, mayRefer);
    const numeric = {
      minimum: number,
      maximum: number,
      exclusiveMinimum: number,
      exclusiveMaximum: number,
      format: () => pick(["int32", "int64", "float"]),
    };
    const own = {
      string: {
        minLength: count,
        maxLength: () => pick([1, 3, 24]),
        pattern: () => pick(PATTERNS),
        format: () => pick(FORMATS),
      },
      integer: { ...numeric, multipleOf: () => pick([1, 2, 3]) },
      number: numeric,
      array: {
        items: child,
        prefixItems: () => some(child, 2),
        minItems: count,
        maxItems: count,
        uniqueItems: () => true,
      },
      object: {
        properties: () => Object.fromEntries(some(() => [pick(KEYS), child()])),
        required: () => distinct(some(() => pick(KEYS), 2)),
        additionalProperties: () => pick([false, child()]),
        propertyNames: () => schema(0, "string"),
        patternProperties: () => Object.fromEntries(some(() => [pick(PATTERNS), child()], 2)),
        minProperties: count,
        maxProperties: count,
      },
    };
    const general = {
      const: constant,
      enum: () => distinct(some(constant, 6)),
      ...(mayRefer && { $ref: () => "#/$defs/shared" }),
    };
    const combining = {
      oneOf: () => [branch(), ...some(branch, 1.3)],
      anyOf: () => some(branch),
      allOf: () => some(branch, 2),
    };
    const draw = (makers, share) =>
      Object.entries(makers).flatMap(([keyword, make]) => (random() < share ? [[keyword, make()]] : []));
    return Object.fromEntries([
      ...(random() < 0.85 ? [["type", pick([type, type, type, distinct([type, pick(TYPES)])])]] : []),
      ...draw(own[type] ?? {}, depth === 2 ? 0.15 : 0.35),
      ...draw(general, 0.07),
      ...(depth > 0 ? draw(combining, depth === 2 ? 0.35 : 0.08) : []),
    ]);
  }
  return {
    ...Object(schema(2, pick([...TYPES, "string", "string", "object"]), true)),
    $defs: { shared: schema(1) },
  };
}
