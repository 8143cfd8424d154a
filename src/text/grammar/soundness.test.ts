/** A strict schema is refused, or Ajv accepts all that its masks allow. */
import Ajv from "ajv/dist/2020";
import addFormats from "ajv-formats";
import { describe, expect, test } from "vitest";
import { STRING_FORMATS } from "./formats.ts";
import { randomSchema } from "./testing/random-schemas.ts";
import { sample, seededRandom, strictJson } from "./testing/walks.ts";

const ajv = addFormats(new Ajv({ strict: false, logger: false }));
// Ajv 8.20 throws while it tracks evaluated properties in some mixes of `oneOf` and `patternProperties`.
ajv.opts.unevaluated = false;
const string = (rules) => ({ type: "string", ...rules });
const holding = (value) => ({ type: "object", properties: { a: value }, required: ["a"] });

/** Returns the values of the walks that came to an end. */
function expectValidWalks(schema, walks, random) {
  const validate = ajv.compile(schema);
  const values = sample(strictJson(schema), walks, random).map((text) => JSON.parse(text));
  expect(
    values.filter((value) => !validate(value)),
    JSON.stringify(schema),
  ).toEqual([]);
  return values;
}

function isAccepted(schema) {
  try {
    return !!strictJson(schema);
  } catch (error) {
    expect(error).toMatchObject({ code: "invalid-request" });
    return false;
  }
}

describe("oneOf", () => {
  test.each([
    [string({ format: "uri" }), string({ pattern: "^s3://[a-z]{3}$" }), "s3://sss"],
    [string({ format: "uri" }), string({ format: "ipv6" }), "a::b"],
    [string({ format: "email" }), { const: "a!b@c.d" }, "a!b@c.d"],
    [string({ format: "time" }), { enum: ["23:59:60z"] }, "23:59:60z"],
    [string({ format: "hostname" }), string({ pattern: "^a\\.$" }), "a."],
    [holding(string({ format: "uri" })), holding({ const: "a:b" }), { a: "a:b" }],
    [{ type: "object", propertyNames: { format: "uri" } }, { const: { "a:b": 1 } }, { "a:b": 1 }],
    [{ type: "integer" }, { type: "number", minimum: 1e17 }, 1e17],
    [{ type: "number" }, { type: "number", minimum: 1e30 }, 1e30],
    [{ type: "number", exclusiveMinimum: 1.5 }, { const: 1.5000000000000002 }, 1.5000000000000002],
    [string({ minLength: 1 }), { const: "\ud800" }, "\ud800"],
  ])("is refused with its path where a value fits both %j and %j", (one, other, value) => {
    expect([one, other].map((schema) => ajv.validate(schema, value))).toEqual([true, true]);
    for (const oneOf of [
      [one, other],
      [other, one],
    ])
      expect(() => strictJson({ items: { oneOf } })).toThrow(
        "schema.items.oneOf[1] admits values that schema.items.oneOf[0]",
      );
  });

  test.each([
    [["date", "time", "date-time", "duration"].map((format) => string({ format }))],
    [["uri", "uuid", "email", "ipv4"].map((format) => string({ format }))],
    [[string({ format: "ipv6" }), string({ pattern: "^(\\d\\d:){5}\\d\\d$" })]],
    [[string({ format: "uri" }), { enum: ["", "none", "/a"] }]],
    [
      [
        { type: "integer", multipleOf: 2, maximum: 5, minimum: 1 },
        { type: "integer", multipleOf: 3 },
      ],
    ],
    [
      [
        { type: "number", exclusiveMaximum: 0 },
        { type: "number", minimum: 0 },
      ],
    ],
  ])("is enforced where none does: %j", (oneOf) => {
    expect(expectValidWalks({ oneOf }, 6, seededRandom(3)).length).toBeGreaterThan(0);
  });

  describe.each([
    ["strings", (index) => `v${index}`, (schema) => schema],
    ["numbers", (index) => index / 2, (schema) => schema],
    ["a property's strings", (index) => `v${index}`, holding],
  ])("of long enums of %s", (_, valueAt, wrap) => {
    const from = (first) => wrap({ enum: Array.from({ length: 300 }, (_, index) => valueAt(first + index)) });

    test("is enforced if they share no value", () => {
      const oneOf = [from(0), from(300), from(600)];
      expect(expectValidWalks({ oneOf }, 3, seededRandom(3))).toHaveLength(3);
    });

    test("is refused if they share one, or another schema admits one", () => {
      for (const other of [from(299), wrap({ type: ["string", "integer"], pattern: "299", minimum: 149 })])
        expect(() => strictJson({ oneOf: [from(0), other] })).toThrow("schema.oneOf[1] admits values");
    });
  });
});

test.each([
  { type: "number", format: "int32" },
  { format: "int64", type: "number" },
  string({ format: "byte", pattern: "^.{0,8}$" }),
  string({ format: "json-pointer", pattern: "^.{1,4}$" }),
])("a format is enforced: %j", (schema) => {
  expect(expectValidWalks(schema, 10, seededRandom(8)).length).toBeGreaterThan(0);
});

test.each([...STRING_FORMATS])(
  "%s: what is written is valid, and what is valid is in the superset",
  (format, { superset }) => {
    const random = seededRandom(21);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const pieces = ["", "urn:uuid:", "1.2.3.4", "60", "::", ...'azZtT09:.-+/@!%#[]"{}= \n'];
    const validate = ajv.compile({ format });
    const inSuperset = new RegExp(superset, "u");
    const values = expectValidWalks(string({ format }), 5, random);
    expect(values.length).toBeGreaterThan(0);
    // Valid strings are mutated again, and so drift towards the rare forms.
    for (let round = 0; round < 1500; round++) {
      const value = pick(values).slice(0, 60);
      const at = Math.floor(random() * (value.length + 1));
      const mutated = value.slice(0, at) + pick(pieces) + value.slice(at + pick([0, 1, 3]));
      if (validate(mutated)) values.push(mutated);
    }
    expect(values.filter((value) => !inSuperset.test(value))).toEqual([]);
  },
);

function fuzz(seed, count) {
  const random = seededRandom(seed);
  const accepted = Array.from({ length: count }, () => randomSchema(random)).filter(isAccepted);
  expect(accepted.length).toBeGreaterThan(count / 3);
  for (const schema of accepted) expectValidWalks(schema, 5, random);
}

test("random schemas", () => fuzz(2024, 25));
test("thousands of random schemas", { tags: "large", timeout: 600_000 }, () => fuzz(77, 4000));
