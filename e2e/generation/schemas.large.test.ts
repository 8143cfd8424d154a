/** A real model under 30 schemas. Text, lists and nesting are bounded, since so small a model may never stop. */
import Ajv from "ajv/dist/2020";
import addFormats from "ajv-formats";
import { createEngine } from "shaderlm";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { cachedModel } from "../support/hub-cache.ts";

const word = z.string().min(1).max(12);
const point = z.object({ x: z.int().min(0).max(9), y: z.int().min(0).max(9) });
const linkTo = (next) => z.object({ id: z.int().min(0).max(9), next: next.nullable() });

const CASES = {
  "a city": z.object({ city: word }),
  "a person": z.object({ name: word, age: z.int().min(0).max(120) }),
  "whether snow is cold": z.object({ cold: z.boolean() }),
  "a mood": z.enum(["happy", "sad", "très fâché"]),
  "the version": z.object({ version: z.literal(2) }),
  "a rating": z.number().gt(0).lte(5),
  "a frost": z.object({ celsius: z.int().min(-40).lt(0) }),
  "a round number": z.int().min(10).max(500).multipleOf(25),
  "any number": z.number(),
  "three colours": z.array(z.enum(["red", "green", "blue"])).length(3),
  "some primes": z.array(z.int().min(2).max(99)).min(2).max(4),
  "a pair": z.tuple([word, z.boolean()]),
  "a matrix": z.array(z.array(z.literal([0, 1])).length(2)).length(2),
  "a nickname": z.object({ nickname: word.nullable() }),
  "a pet": z.object({ kind: word, legs: z.int().min(0).max(8).optional() }),
  "a line": z.object({ from: point, to: point }),
  "an id": z.union([z.int().min(0).max(999), word]),
  "a shape": z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("dot") }),
    z.object({ kind: z.literal("circle"), radius: z.int().min(1).max(9) }),
  ]),
  "a short linked list": linkTo(linkTo(z.boolean())),
  scores: z.record(z.enum(["home", "away"]), z.int().min(0).max(9)),
  "an empty object": z.object({}),
  "a date": z.iso.date(),
  "an appointment": z.iso.datetime({ precision: 0 }),
  "an email address": z.email().max(24),
  "an IP address": z.ipv4(),
  "a UUID": z.uuid(),
  "a link": z.url().max(28),
  "a postcode": z.string().regex(/^[A-Z]{2}\d{1,2} \d[A-Z]{2}$/),
  "a Greek word": z.string().regex(/^\p{Script=Greek}{3,5}$/u),
  "a quotation": z.object({ 'the "text"': z.string().startsWith('"').max(15) }),
};

const ajv = addFormats(new Ajv({ strict: false, logger: false }));
const engine = await createEngine(await cachedModel("HuggingFaceTB/SmolLM2-135M-Instruct"));
afterAll(() => engine.dispose());

test.each(Object.entries(CASES))("%s", async (subject, type) => {
  const schema = z.toJSONSchema(type, { reused: "ref" });
  const { choices } = await engine.chat.completions.create({
    messages: [{ role: "user", content: `In JSON, give ${subject}.` }],
    response_format: { type: "json_schema", json_schema: { name: "reply", schema } },
    temperature: 0.7,
    seed: 1,
    max_tokens: 200,
  });
  const [{ message, finish_reason }] = choices;
  console.log(`${subject}: ${message.content}`);
  expect(finish_reason).toBe("stop");
  expect(ajv.validate(schema, JSON.parse(message.content)), ajv.errorsText()).toBe(true);
});
