/** Keywords that are enforced only in some cases, and what becomes of the rest with and without `strict`. */
import Ajv from "ajv/dist/2020";
import { describe, expect, test } from "vitest";
import { GrammarBuilder } from "./builder.ts";
import { admits, build, looseJson, sample, seededRandom, strictJson } from "./testing/walks.ts";

const ajv = new Ajv({ strict: false, logger: false });
const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const admitted = (start, values) => values.filter((value) => admits(start, JSON.stringify(value)));
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const [string, integer] = [{ type: "string" }, { type: "integer" }];

function expectAsAjv(schema, values) {
  expect(admitted(strictJson(schema), values), JSON.stringify(schema)).toEqual(
    values.filter(ajv.compile(schema)),
  );
}

test.each([
  [{ enum: ["a", "ab", 1, 1.5, true] }],
  [{ type: "integer", exclusiveMinimum: 0.5, maximum: 12, multipleOf: 1 }],
  [{ anyOf: [{ type: "boolean" }, { const: true }, { enum: ["a", "ab"], minLength: 2 }] }],
])("uniqueItems of %j", (items) => {
  const pool = ["a", "ab", 1, 12, 1.5, true, false];
  const longer = (lists) => lists.flatMap((list) => pool.map((item) => [...list, item]));
  const lists = [[], ...longer([[]]), ...longer(longer([[]])), ...longer(longer(longer([[]])))];
  for (const bounds of [{}, { minItems: 2, maxItems: 2 }])
    expectAsAjv({ items, uniqueItems: true, ...bounds }, lists);
});

test("uniqueItems of 1,000 values", () => {
  const start = strictJson({ items: { enum: numbered(1000, (index) => `v${index}`) }, uniqueItems: true });
  const lists = [
    ["v99", "v999", "v9"],
    ["v99", "v999", "v99"],
  ];
  expect(admitted(start, lists)).toEqual([lists[0]]);
});

test("uniqueItems of values with a long shared prefix stays within each mask's steps", () => {
  const values = numbered(1000, (index) => `${"a".repeat(160)}${index}`);
  const start = strictJson({ items: { enum: values }, uniqueItems: true });
  expect(
    admitted(start, [
      [values[1], values[10]],
      [values[1], values[1]],
    ]),
  ).toEqual([[values[1], values[10]]]);
});

test("an item of uniqueItems keeps fewer terms than there are values", () => {
  const values = numbered(1000, (index) => `item ${index}`);
  const g = new GrammarBuilder();
  const grammar = g.json({ items: { enum: values }, uniqueItems: true });
  const termsAfter = (count) => {
    expect(g.after(grammar, JSON.stringify(values.slice(0, count))).canEnd).toBe(true);
    return g.terms.reference().id;
  };
  const [first, all] = [termsAfter(1), termsAfter(51)];
  expect((all - first) / 50).toBeLessThan(values.length);
});

test("minProperties and maxProperties count declared and undeclared properties", () => {
  const keys = [..."abcxy"];
  const objects = numbered(32, (bits) =>
    Object.fromEntries(keys.filter((_, index) => (bits >> index) & 1).map((key) => [key, 1])),
  );
  for (const additionalProperties of [false, integer])
    for (const required of [[], ["b"]])
      for (const minProperties of [0, 1, 2, 3])
        for (const maxProperties of [0, 1, 2, 4, undefined]) {
          const rules = { additionalProperties, required, minProperties, maxProperties };
          const schema = object({ a: integer, b: integer, c: integer }, rules);
          const valid = objects.filter(ajv.compile(schema));
          if (valid.length === 0) expect(() => looseJson(schema)).toThrow("admits no value");
          else expect(admitted(looseJson(schema), objects), JSON.stringify(rules)).toEqual(valid);
        }
});

test("minProperties allows undeclared properties if there are too few declared ones", () => {
  expectAsAjv(object({ a: integer }, { required: ["a"], minProperties: 2 }), [{ a: 1 }, { a: 1, b: 1 }]);
});

test.each([
  [0.01, "number"],
  [0.05, "number"],
  [0.125, "number"],
  [2.5, "number"],
  [2.5, "integer"],
  [1200, "number"],
])("multipleOf %d for a %s", (multipleOf, type) => {
  const thousandths = [0, 1, 7, 10, 50, 70, 125, 250, 375, 1000, 2500, 5000, 19_990, 12e4, 12e5, 36e5, 37e5];
  const all = thousandths.flatMap((count) => (count ? [count, -count] : count));
  const fits = (count) => count % (multipleOf * 1000) === 0 && (type === "number" || count % 1000 === 0);
  const [values, multiples] = [all, all.filter(fits)].map((counts) => counts.map((count) => count / 1000));
  expect(admitted(strictJson({ type, multipleOf }), values)).toEqual(multiples);
  expect(admitted(strictJson({ type, multipleOf, enum: values }), values)).toEqual(multiples);
});

test("bounds as draft 4 and pydantic write them", () => {
  const draft4 = { minimum: 0, exclusiveMinimum: true, maximum: 4, exclusiveMaximum: false, multipleOf: 2 };
  for (const schema of [draft4, { gt: 0, le: 4, multiple_of: 2 }])
    expect(admitted(strictJson(schema), [0, 1, 2, 4, 6])).toEqual([2, 4]);
});

describe("oneOf of objects", () => {
  const tagged = (kind) => object({ size: integer, kind: { const: kind, default: kind } });

  test.each([{}, { discriminator: { propertyName: "kind" } }])("writes an optional tag: %j", (more) => {
    const values = [{}, { size: 1 }, { kind: "a" }, { size: 1, kind: "c" }, { kind: "d" }];
    expectAsAjv({ oneOf: [..."abc"].map(tagged), ...more }, values);
  });

  test("writes the discriminator's tag even where the branches differ without it", () => {
    const oneOf = [tagged("a"), { ...tagged("b"), required: ["kind"] }];
    const start = strictJson({ oneOf, discriminator: { propertyName: "kind" } });
    expect(admitted(start, [{}, { kind: "a" }])).toEqual([{ kind: "a" }]);
  });

  test("leaves out a key that another branch requires", () => {
    const schema = object({ a: integer, b: integer }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] });
    expectAsAjv(schema, [{}, { a: 1 }, { b: 1 }, { a: 1, b: 1 }]);
  });

  test("judges by the whole of a nested oneOf, not by what is written for it", () => {
    const inner = { oneOf: [tagged("a"), { ...tagged("b"), required: ["kind"] }] };
    const oneOf = [{ ...inner, discriminator: { propertyName: "kind" } }, { const: {} }];
    expect(() => looseJson({ oneOf })).toThrow("schema.oneOf[1] admits values that schema.oneOf[0]");
  });
});

describe("a keyword that cannot be enforced", () => {
  test.each([
    ["format", { format: "colour" }],
    ["pattern", { pattern: "(a)\\1" }],
    ["multipleOf", { multipleOf: 1024 }],
    ["uniqueItems", { uniqueItems: true }],
    ["minProperties", { minProperties: 2 }],
    ["patternProperties", { patternProperties: { "\\ba": false } }],
    ["not", { not: { type: "null" } }],
    ["if", { if: { minimum: 1 }, else: false }],
    ["contains", { contains: { const: 1 }, minContains: 2 }],
    ["dependentRequired", { dependentRequired: { a: ["b"] } }],
    ["dependencies", { dependencies: { a: ["b"], b: { required: ["c"] } } }],
    ["unevaluatedProperties", { unevaluatedProperties: false }],
    ["ge", { ge: "2000-01-01" }],
  ])("is refused with strict, and is all that is dropped without: %s", (keyword, rules) => {
    const others = { maxLength: 1, maximum: 2048, maxItems: 2, additionalItems: false };
    const schema = object({ a: { ...rules, ...others } }, { required: ["a"] });
    expect(() => strictJson(schema)).toThrow(`schema.properties.a.${keyword} cannot be enforced, since`);
    const good = ["a", 1024, [1, 1]].map((a) => ({ a }));
    expect(admitted(looseJson(schema), [...good, {}, { a: "ab" }, { a: 3072 }, { a: [1, 2, 3] }])).toEqual(
      good,
    );
  });

  test("does not bar the properties that it asks for", () => {
    const conditional = object({ a: integer }, { dependentRequired: { a: ["b"] } });
    const patterned = object(
      { a: integer },
      { patternProperties: { "\\bb": {} }, additionalProperties: false },
    );
    for (const schema of [conditional, patterned])
      expect(admitted(looseJson(schema), [{ a: 1, b: 1 }, { a: "" }])).toEqual([{ a: 1, b: 1 }]);
  });

  test("leaves to the model only the overlaps of its own branch", () => {
    const [colour, short] = [{ format: "colour", minLength: 2 }, { maxLength: 2 }].map((rules) => ({
      ...string,
      ...rules,
    }));
    expect(admitted(looseJson({ oneOf: [colour, short] }), ["red", "a", 1])).toEqual(["red", "a"]);
    expect(() => looseJson({ oneOf: [colour, integer, { type: "number" }] })).toThrow(
      "schema.oneOf[2] admits values that schema.oneOf[1]",
    );
  });

  test("is refused only in the schemas that are strict", () => {
    const [one, other] = [{ uniqueItems: true }, { uniqueItems: true }];
    const both = (g) => g.choice(g.json(one, { name: "one" }), g.json(other, { name: "other" }));
    expect(() => build(both, [other])).toThrow("other.uniqueItems cannot be enforced");
  });
});

describe("large schemas", () => {
  const random = seededRandom(5);
  const uuid = () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => ((random() * 16) | 0).toString(16));
  const [stranger, ...uuids] = numbered(5001, uuid);

  test("an enum of 5,000 UUIDs, with a format, in 50 properties", () => {
    const properties = Object.fromEntries(numbered(50, (index) => [`id${index}`, { $ref: "#/$defs/id" }]));
    const start = strictJson(object(properties, { $defs: { id: { format: "uuid", enum: uuids } } }));
    expect(admitted(start, [{ id7: uuids[4999] }, { id7: stranger }])).toEqual([{ id7: uuids[4999] }]);
  });

  test("an enum of 5,000 UUIDs in the syntaxes of tool calls", () => {
    const schema = object({ id: { enum: uuids } }, { required: ["id"] });
    const xml = build((g) =>
      g.members(schema, { member: (_, value) => value, bareStrings: { without: "</p>" } }),
    );
    const gemma = build((g) => g.json(schema, { notation: { quote: "<q>", bareKeys: true } }));
    for (const id of [uuids[0], stranger])
      expect([admits(xml, id), admits(gemma, `{id:<q>${id}<q>}`)]).toEqual([
        id !== stranger,
        id !== stranger,
      ]);
  });

  test("a oneOf of 2,000 titled constants", () => {
    const start = strictJson({ oneOf: uuids.slice(0, 2000).map((id) => ({ const: id, title: id })) });
    expect(uuids).toContain(JSON.parse(sample(start, 1, random)[0]));
  });

  test("30 different patterns with \\p{L}", () => {
    const name = (index) => ({
      pattern: `^\\p{Lu}[\\p{L}\\u{${(0x2010 + index).toString(16)}}]+$`,
      maxLength: 40,
    });
    const start = strictJson(object(Object.fromEntries(numbered(30, (index) => [`n${index}`, name(index)]))));
    expect(admitted(start, [{ n0: "Éa‐世" }, { n1: "Éa‐世" }, { n0: "éa" }])).toEqual([{ n0: "Éa‐世" }]);
  });
});
