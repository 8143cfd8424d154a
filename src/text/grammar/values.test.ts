/** Ajv is the judge: what the masks allow it must accept, and what it accepts the masks must allow. */
import Ajv from "ajv";
import Ajv2020 from "ajv/dist/2020";
import addFormats from "ajv-formats";
import { describe, expect, test } from "vitest";

import { SCHEMAS } from "./testing/schemas.ts";
import { admits, atRandom, END, looseJson, seededRandom, strictJson, walk } from "./testing/walks.ts";

const WALKS = 15;

const judges = [Ajv, Ajv2020].map((Draft) => addFormats(new Draft({ strict: false, logger: false })));
const validator = ({ $schema, ...schema }) =>
  judges[JSON.stringify(schema).includes("prefixItems") ? 1 : 0].compile(schema);

function expectValidWalks(start, validate, walks, random) {
  for (let count = 0; count < walks; count++) {
    const text = walk(start, atRandom(random));
    expect(validate(JSON.parse(text)), text).toBe(true);
  }
}

test.each(Object.entries(SCHEMAS))("%s", (_name, [schema, ...values]) => {
  const [start, validate] = [strictJson(schema), validator(schema)];
  for (const value of values) {
    expect(validate(value)).toBe(true);
    for (const indent of [0, 2, "\t"]) {
      const text = JSON.stringify(value, null, indent);
      expect(admits(start, text), text).toBe(true);
    }
  }
  expectValidWalks(start, validate, WALKS, seededRandom(12345));
});

test("numbers are admitted exactly when they are within random bounds", () => {
  const random = seededRandom(777);
  const draw = () => Number(((random() - 0.4) * 10 ** (random() * 5 - 1)).toFixed(Math.floor(random() * 4)));
  for (let round = 0; round < 3 * WALKS; round++) {
    const [low, high] = [draw(), draw()].sort((a, b) => a - b);
    const schema = {
      type: round % 3 ? "number" : "integer",
      [random() < 0.5 ? "minimum" : "exclusiveMinimum"]: low,
      [random() < 0.5 ? "maximum" : "exclusiveMaximum"]: high + 2,
    };
    const [start, validate] = [strictJson(schema), validator(schema)];
    const nearBounds = [low, high + 2].flatMap((bound) => [
      bound,
      bound - 1e-4,
      bound + 1e-4,
      Math.round(bound),
    ]);
    for (const value of [...nearBounds, ...Array.from({ length: 10 }, draw)]) {
      expect(admits(start, JSON.stringify(value)), `${value} in ${JSON.stringify(schema)}`).toBe(
        validate(value),
      );
    }
    expectValidWalks(start, validate, 3, random);
  }
});

test("strings are admitted exactly when a random pattern matches them", () => {
  const random = seededRandom(4242);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const piece = (depth) =>
    (depth > 0 && random() < 0.4
      ? `(${body(depth - 1)}|${body(depth - 1)})`
      : pick(["a", "b", "[^a]", '["é]', "\\w"])) + pick(["", "", "?", "*", "+", "{2}", "{1,2}"]);
  const body = (depth) => piece(depth) + (random() < 0.6 ? piece(depth) : "");
  for (let round = 0; round < 3 * WALKS; round++) {
    const pattern = pick(["", "^", `^(?!${body(0)}c)`, `(?=${body(0)}|)`]) + body(2) + pick(["", "$"]);
    const schema = { type: ["string", "null"], pattern, maxLength: 5 };
    const [start, validate] = [strictJson(schema), validator(schema)];
    for (let count = 0; count < 20; count++) {
      const value = Array.from({ length: random() * 7 }, () => pick([...'aabbc"é'])).join("");
      expect(admits(start, JSON.stringify(value)), `${value} for ${pattern}`).toBe(validate(value));
    }
    expectValidWalks(start, validate, 3, random);
  }
});

test.each([
  [
    { type: "string" },
    ['"\\u00e9\\ud83d\\uDE00"'],
    ['"\\ud83d"', '"\\ude00"', '"\n"', '"\\x41"', '"a', ' "a"'],
  ],
  [{ type: "number" }, ["1E+5", "-0.5"], ["01", "1.", ".5", "+1", "1e999", "-", "NaN"]],
  [{}, ['{"a": 1, "b": [ ]}'], ["[1,]", '{"a":1,}', "{a:1}", "[1 2]", "", "1 "]],
  [SCHEMAS["additional properties"][0], [], ['{"a":1,"a":""}', '{"a":1,"\\u0061":""}']],
  [{ type: "string", format: "date" }, [], ['"1900-02-29"', '"2023-02-29"', '"2024-04-31"']],
])("spellings under %j", (schema, good, bad) => {
  const start = strictJson(schema);
  expect([...good, ...bad].filter((text) => admits(start, text))).toEqual(good);
});

test.each([" ", "\n", "\t", "0", "9"])("a model that always wants %j still finishes", (favourite) => {
  const schema = {
    type: "object",
    properties: { a: { type: "array", items: { type: "number" }, minItems: 2 } },
    required: ["a"],
  };
  const wishes = [favourite.charCodeAt(0), END, ...new TextEncoder().encode("]}1")];
  const text = walk(
    strictJson(schema),
    (tokens) => wishes.find((wish) => tokens.includes(wish)) ?? tokens[0],
  );
  expect(validator(schema)(JSON.parse(text))).toBe(true);
  expect(text.length).toBeLessThan(500);
});

test("nesting neither overflows the stack nor, where it is ambiguous, doubles the work at each level", () => {
  const deep = (depth) => (depth === 0 ? 1 : { left: deep(depth - 1), op: "*", right: 2 });
  expect(admits(strictJson(SCHEMAS["ambiguous recursion"][0]), JSON.stringify(deep(30)))).toBe(true);
  expect(admits(strictJson({}), "[".repeat(2000), "]".repeat(2000))).toBe(true);
});

describe("refusals, even without strict", () => {
  const nested = (depth) => (depth === 0 ? {} : { items: nested(depth - 1) });
  const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  const link = (index) => ({ $ref: `#/prefixItems/${index}` });
  const pattern = (source) => ({ type: "string", pattern: source });

  test.each([
    ['schema.properties.a has the keyword "tpye"', { properties: { a: { tpye: "string" } } }],
    ['schema.if has the keyword "tpye"', { if: { tpye: "string" } }],
    ["schema.contains must be a schema", { contains: 1 }],
    ["schema.dependentRequired must be an array", { dependentRequired: { a: "b" } }],
    ["schema.minProperties must be a count", { minProperties: {} }],
    ["schema.uniqueItems must be true or false", { uniqueItems: "yes" }],
    ["schema.patternProperties is not valid", { patternProperties: { "(": {} } }],
    ['schema.items has the keyword "$id"', { items: { $id: "a" } }],
    ["schema must be a schema", "object"],
    ["schema.type must be one of", { type: "text" }],
    ["schema.required must be an array", { required: true }],
    ["schema.minLength must be a count", { minLength: -1 }],
    ["schema.exclusiveMinimum must be a number", { exclusiveMinimum: true }],
    ["schema.multipleOf must be above 0", { multipleOf: 0 }],
    ["schema.format must be text", { format: 1 }],
    ["schema.$ref must be a pointer", { $ref: "other.json#/a" }],
    ["schema.$ref must be a pointer", { $ref: "#/constructor" }],
    ["schema.pattern is not valid", pattern("(")],
    [
      "schema.oneOf[1] admits values that schema.oneOf[0]",
      { oneOf: [{ type: "integer" }, { type: "number" }] },
    ],
    ["admits no value", { type: "integer", minimum: 0.2, maximum: 0.8 }],
    ["admits no value", { ...pattern("^(aa)+$"), minLength: 3, maxLength: 3 }],
    ["admits no value", { type: "object", required: ["a"], additionalProperties: false }],
    ["refers to itself", { anyOf: [{ $ref: "#" }, { type: "null" }] }],
    ["no value can end", { type: "object", properties: { a: { $ref: "#" } }, required: ["a"] }],
    [".items is more than 100 schemas deep", nested(101)],
    [
      "schema.prefixItems[4799] is more than 200 schemas deep",
      { prefixItems: numbered(5000, (index) => (index ? link(index - 1) : {})), ...link(4999) },
    ],
    ["schema.enum takes the schema to more than 10000 schemas", { enum: numbered(1e6, String) }],
    [
      "schema has more than 10000 alternatives",
      { allOf: numbered(30, () => ({ anyOf: [{ minimum: 1 }, { maximum: 0 }] })) },
    ],
    ["at most 2000 characters", pattern("a".repeat(2001))],
    ...["allOf", "anyOf", "oneOf", "prefixItems"].map((keyword) => [
      "more than 10000 schemas",
      { [keyword]: Array(200_000).fill(true) },
    ]),
    ["more than 10000 schemas", { required: numbered(200_000, String) }],
    [
      "admits no value",
      { allOf: [...numbered(1100, () => ({ anyOf: [{ minimum: 1 }, { maximum: 0 }] })), { not: {} }] },
    ],
    ["admits no value", { type: "number", exclusiveMinimum: Number.MAX_VALUE }],
    ["admits no value", { type: "number", format: "int64", minimum: 0.2, maximum: 0.8 }],
    ["admits no value", { type: "array", items: { type: "boolean" }, uniqueItems: true, minItems: 3 }],
    ["admits no value", { type: "object", required: ["a", "b"], maxProperties: 1 }],
    ["admits no value", { type: "number", multipleOf: 0.25, minimum: 0.3, maximum: 0.4 }],
    ["schema.const is too large", { const: "a".repeat(1e7) }],
    [
      "schema.properties.a is too large or too intricate to enforce: the limit of 300000 steps",
      { properties: { a: { ...pattern("^[ab]*a[ab]{30}$"), maxLength: 30 } } },
    ],
  ])("%s", (message, schema) => {
    expect(() => looseJson(schema)).toThrow(
      expect.objectContaining({ code: "invalid-request", message: expect.stringContaining(message) }),
    );
  });

  test("a large schema within the limits is enforced", () => {
    const properties = Object.fromEntries(numbered(1000, (index) => [`field${index}`, { type: "string" }]));
    const start = strictJson({
      properties: { ...properties, last: { enum: numbered(5000, (index) => `v${index}`) } },
    });
    expect(admits(start, '{"field500":"","last":"v4999"}')).toBe(true);
    expect(admits(start, '{"field500":"","last":"v5000"}')).toBe(false);
  });
});
