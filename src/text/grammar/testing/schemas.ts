/** Schemas, each with values that it admits. Zod's own come as the AI SDK and OpenAI's client write them. */
import { zodSchema } from "ai";
import { zodResponseFormat } from "openai/helpers/zod";
import { z } from "zod";
import { z as z3 } from "zod/v3";

const object = (properties, more = {}) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  ...more,
});
const [string, integer, number] = [{ type: "string" }, { type: "integer" }, { type: "number" }];
const sdk = (schema) => zodSchema(schema, { useReferences: true }).jsonSchema;
const openai = (schema) => zodResponseFormat(schema, "reply").json_schema.schema;

const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
});
const shared = z3.object({ x: z3.number() });
const operation = (op) => object({ left: { $ref: "#" }, op: { const: op }, right: { $ref: "#" } });

export const SCHEMAS = {
  "any value": [{}, null, true, -1.5e-7, "x", [[], {}], { a: { b: [1, "2"] } }],
  "any object": [{ type: "object" }, {}, { "": 1, é: [null] }],
  "no parameters": [{ type: "object", properties: {} }, {}],
  strings: [string, "", 'a"b\\c\n\u0001\u007f', "é世😀"],
  "counted strings": [{ ...string, minLength: 2, maxLength: 3 }, "😀😀😀", "\n\t"],
  integers: [integer, 0, -7, Number.MAX_SAFE_INTEGER],
  "bounded integers": [{ ...integer, minimum: -12.5, exclusiveMaximum: 107 }, -12, 0, 99, 106],
  "bounded numbers": [{ ...number, exclusiveMinimum: 0.1, maximum: 0.1 + 0.2 }, 0.10001, 0.3, 0.1 + 0.2],
  "negative numbers": [{ ...number, minimum: -1e3, exclusiveMaximum: 0 }, -1000, -0.000001, -999.75],
  multiples: [{ ...integer, multipleOf: 7, minimum: -20, maximum: 1000 }, -14, 0, 994],
  int32: [{ ...integer, format: "int32" }, -(2 ** 31), 2 ** 31 - 1],
  "several types": [{ type: ["string", "null", "boolean"], maxLength: 1 }, "a", null, false],
  nullable: [{ ...integer, nullable: true }, null, 1],
  enums: [
    { enum: ["a", "ab", '"', 1, 1.5, 1e30, null, true, [1, "x"], { k: [] }] },
    "ab",
    '"',
    1e30,
    [1, "x"],
    { k: [] },
  ],
  "enums beside other rules": [{ ...string, enum: ["a", "bb", "cc", 1], minLength: 2, pattern: "b" }, "bb"],
  "optional properties": [
    object({ a: integer, b: string, c: number }, { required: ["b"] }),
    { b: "" },
    { a: 1, b: "", c: 2 },
  ],
  "only optional properties": [
    { type: "object", properties: { a: true, b: false, c: string } },
    {},
    { c: "" },
    { a: 1, c: "" },
  ],
  "odd keys": [object(JSON.parse('{"a\\"b":{},"é/~":{},"":{}}')), { 'a"b': 1, "é/~": 2, "": 3 }],
  "additional properties": [
    object({ a: integer }, { additionalProperties: string }),
    { a: 1 },
    { a: 1, aa: "", "": "x" },
  ],
  "undeclared required keys": [
    { type: "object", required: ["k"], additionalProperties: integer },
    { k: 1, j: 2 },
  ],
  "counted arrays": [{ type: "array", items: integer, minItems: 2, maxItems: 3 }, [1, 2], [1, 2, 3]],
  "empty arrays": [{ type: "array", items: false }, []],
  "draft 7 tuples": [
    { type: "array", items: [string, integer], additionalItems: { type: "null" } },
    [],
    [""],
    ["", 1, null],
  ],
  "2020 tuples": [{ type: "array", prefixItems: [string, integer], items: false, minItems: 2 }, ["", 1]],
  allOf: [
    { allOf: [object({ a: { ...number, minimum: 3 } }), object({ a: integer, b: string })] },
    { a: 3, b: "" },
  ],
  "rules beside anyOf": [
    { ...integer, minimum: 0, anyOf: [{ maximum: 3 }, { minimum: 100 }, string] },
    3,
    100,
  ],
  "escaped pointers": [{ $ref: "#/$defs/a~1b%20c", $defs: { "a/b c": integer, unused: { if: {} } } }, 1],
  "ambiguous recursion": [
    { anyOf: [{ enum: [1, 2, null, true] }, operation("+"), operation("*")] },
    { left: { left: 1, op: "*", right: 2 }, op: "+", right: 1 },
  ],
  "unanchored patterns": [{ ...string, pattern: 'a\\d"|^b|c$' }, 'xa1"x', "bx", "xc"],
  "patterns with lengths": [
    { ...string, pattern: "^(ab|cde)+$", minLength: 7, maxLength: 8 },
    "abcdeab",
    "abababab",
  ],
  "patterns with lookaheads": [{ ...string, pattern: "^(?=.*\\d)(?!.*aa)[a-c\\d]{3,5}$" }, "a1a", "123"],
  "patterns beyond ASCII": [{ ...string, pattern: "^\\p{Lu}[^\\sa-y]\\s.[😀-😂]$" }, "Éz\n世😁"],
  date: [{ ...string, format: "date" }, "2024-02-29", "2000-02-29", "1999-12-31"],
  time: [{ ...string, format: "time" }, "23:59:59.5+05:30"],
  "date-time": [{ ...string, format: "date-time" }, "2024-01-31T00:00:00Z"],
  duration: [{ ...string, format: "duration" }, "P3W", "P1Y2DT3M", "PT5S"],
  email: [{ ...string, format: "email", maxLength: 30 }, "a.b+c@mail.example.org"],
  hostname: [{ ...string, format: "hostname" }, "a-b.example"],
  ipv4: [{ ...string, format: "ipv4" }, "192.0.2.255"],
  ipv6: [{ ...string, format: "ipv6" }, "::", "2001:db8::1", "1:2:3:4:5:6:7:8"],
  uri: [{ ...string, format: "uri" }, "https://example.org:8080/a%20b?c=d#e"],
  uuid: [{ ...string, format: "uuid" }, "123e4567-e89b-12d3-a456-426614174000"],
  "unique items": [
    { type: "array", items: { enum: ["a", "ab", 1, 12, null] }, uniqueItems: true, minItems: 2 },
    [12, 1],
    ["ab", null, "a", 1, 12],
  ],
  "counted properties": [
    object({ a: integer, b: integer, c: integer }, { required: [], minProperties: 1, maxProperties: 2 }),
    { c: 1 },
    { a: 1, c: 1 },
  ],
  "pattern properties": [
    object({ ab: number }, { patternProperties: { "^a.?$": integer, "^.b$": { minimum: 5 } } }),
    { ab: 5, a: 1, bb: 5.5 },
  ],
  "fractional multiples": [{ ...number, multipleOf: 0.25, minimum: -1, maximum: 9 }, -0.75, 0, 8.5, 9],
  "zod: scalars": [
    sdk(
      z.object({
        a: z.int().positive(),
        b: z.number().min(0).max(1).optional(),
        c: z.enum(["x", "y"]).nullable().describe("c"),
        d: z.boolean().default(true),
      }),
    ),
    { a: 1, b: 0.25, c: null, d: true },
  ],
  "zod: strings": [
    sdk(
      z.object({
        a: z.email(),
        b: z.iso.datetime(),
        c: z.uuid(),
        d: z.string().startsWith("a").endsWith("z").max(4),
        e: z.url(),
        f: z.iso.duration(),
      }),
    ),
    {
      a: "a@example.org",
      b: "2024-02-29T10:00:00Z",
      c: "123e4567-e89b-12d3-a456-426614174000",
      d: "abz",
      e: "https://example.org",
      f: "P1D",
    },
  ],
  "zod: records and tuples": [
    z.toJSONSchema(
      z.object({
        a: z.record(z.string().min(2), z.int()),
        b: z.record(z.enum(["x", "y"]), z.null()),
        c: z.tuple([z.string()], z.boolean()),
      }),
    ),
    { a: { ab: 1 }, b: { x: null, y: null }, c: ["", true] },
  ],
  "zod: discriminated unions": [
    sdk(
      z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("a"), n: z.number() }),
        z.object({ kind: z.literal("b") }),
      ]),
    ),
    { kind: "a", n: 1 },
    { kind: "b" },
  ],
  "zod: recursion": [openai(tree), { name: "a", children: [{ name: "b", children: [] }] }],
  "zod 3: OpenAI's": [
    openai(
      z3.object({ a: shared, b: shared.nullable(), c: z3.array(z3.union([z3.string(), z3.number().int()])) }),
    ),
    { a: { x: 1 }, b: null, c: ["", 1] },
  ],
  "zod 3: the AI SDK's": [
    sdk(
      z3.object({
        a: z3.array(z3.string().optional()),
        b: z3.tuple([z3.literal(1), z3.any()]),
        c: z3.record(z3.string().email()),
      }),
    ),
    { a: [""], b: [1, {}], c: { k: "a@example.org" } },
  ],
};
