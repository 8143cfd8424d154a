/** Zod's types that have a JSON schema. */
import { z } from "zod";

const formats = (names) => Object.fromEntries(names.split(" ").map((name) => [name, z[name]()]));
const tagged = (kind) => z.object({ kind: z.literal(kind).default(kind), size: z.int().optional() });
const colour = z.enum(["red", "green"]);

export const ZOD_TYPES = {
  ...formats("string number int int32 uint32 float32 float64 boolean null any unknown json stringbool"),
  ...formats("email url httpUrl hostname emoji guid uuid uuidv4 uuidv7 nanoid cuid cuid2 ulid xid ksuid"),
  ...formats("ipv4 ipv6 cidrv4 cidrv6 mac base64 base64url hex e164 jwt"),
  hash: z.hash("md5"),
  date: z.iso.date(),
  time: z.iso.time(),
  datetime: z.iso.datetime({ offset: true }),
  "local datetime": z.iso.datetime({ local: true }),
  duration: z.iso.duration(),
  lowercase: z.string().lowercase(),
  includes: z.string().includes("a"),
  affixes: z.string().startsWith("a-b").endsWith("."),
  "custom format": z.stringFormat("even", (text) => text.length % 2 === 0),
  template: z.templateLiteral([z.int(), z.enum(["px", "em"])]),
  "escaped hyphen": z.string().regex(/^\d{3}-\d{4}$/),
  "hyphen after a class": z.string().regex(/^[\w-.]+$/),
  "bare brackets": z.string().regex(/^{\w}]$/),
  "word boundary": z.string().regex(/\bcat\b/),
  backreference: z.string().regex(/^(a|b)\1$/),
  letters: z.string().regex(/^\p{L}{1,9}$/u),
  cents: z.number().min(0).max(1000).multipleOf(0.01),
  halves: z.number().multipleOf(0.5),
  thousands: z.int().min(0).max(1e6).multipleOf(1000),
  enum: colour,
  literals: z.literal(["a", 1, null]),
  array: z.array(z.int()).min(1).max(3),
  tuple: z.tuple([z.string(), z.int().optional()]),
  "tuple with a rest": z.tuple([z.string()], z.boolean()),
  "strict object": z.strictObject({ a: z.int() }),
  "loose object": z.looseObject({ a: z.int().nullish() }),
  catchall: z.object({ a: z.int() }).catchall(z.boolean()),
  record: z.record(z.string(), z.int()),
  "record by enum": z.record(colour, z.int()),
  "partial record": z.partialRecord(colour, z.int()),
  "loose record": z.looseRecord(z.string().regex(/^x\d$/), z.int()),
  union: z.union([z.string(), z.int()]),
  xor: z.xor([z.object({ a: z.int() }), z.object({ b: z.int() })]),
  "tagged union": z.discriminatedUnion("kind", [tagged("a"), z.object({ kind: z.literal("b") })]),
  "union whose tags have defaults": z.xor([tagged("a"), tagged("b")]),
  intersection: z.intersection(z.object({ a: z.int() }), z.object({ b: z.int() })),
  readonly: z.array(z.int()).readonly(),
  catch: z.int().catch(1),
  never: z.object({ a: z.never().optional() }),
  meta: z.int().meta({ id: "count", title: "A", examples: [1], deprecated: true }),
  file: z.file().mime("text/plain").max(9),
};

/** The schema of what a type parses, as the AI SDK asks for it. */
export const schemaOf = (type) => z.toJSONSchema(type, { io: "input" });
