/** The schemas of pydantic's and Zod's types. `e2e/schema-reference/pydantic_types.py` writes the first. */
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020";
import addFormats from "ajv-formats";
import { expect, test } from "vitest";
import { looseJson, sample, seededRandom, strictJson } from "./testing/walks.ts";
import { schemaOf, ZOD_TYPES } from "./testing/zod-types.ts";

const FIXTURE = new URL("../../../e2e/schema-reference/fixtures/pydantic.json", import.meta.url);
const PYDANTIC_SCHEMAS = JSON.parse(readFileSync(FIXTURE, "utf8"));

const NOT_ENFORCED = {
  format: [
    ...["IPv4Network", "IPv6Network", "IPvAnyNetwork", "PostgresDsn", "NameEmail", "ZoneInfo"],
    ...["FilePath", "DirectoryPath", "jwt", "custom format"],
  ],
  uniqueItems: ["set", "set of str", "frozenset of int"],
  minProperties: ["dict of at least 2"],
  multipleOf: ["kibibytes"],
  pattern: ["word boundary pattern", "word boundary", "backreference"],
};
/** JavaScript cannot read these patterns. `pattern.test.ts` has their like. */
const FOREIGN_PATTERNS = ["named group pattern", "caseless pattern", "POSIX class pattern"];

/** Zod's regular expressions, and so its patterns, may be written for either flag. */
function regExp(source) {
  try {
    return new RegExp(source, "u");
  } catch {
    return new RegExp(source);
  }
}
const options = { strict: false, logger: false, multipleOfPrecision: 9, code: { regExp } };
const ajv = addFormats(new Ajv(options));

test.each([
  ...Object.entries(PYDANTIC_SCHEMAS).map((entry) => ["pydantic", ...entry]),
  ...Object.entries(ZOD_TYPES).map(([name, type]) => ["Zod", name, schemaOf(type)]),
])("%s: %s", (_library, name, schema) => {
  const keyword = Object.keys(NOT_ENFORCED).find((each) => NOT_ENFORCED[each].includes(name));
  if (keyword) expect(() => strictJson(schema)).toThrow(`schema.${keyword} cannot be enforced`);
  const texts = sample((keyword ? looseJson : strictJson)(schema), 3, seededRandom(6));
  const dropped = FOREIGN_PATTERNS.includes(name) ? "pattern" : keyword;
  const validate = ajv.compile({ ...schema, ...(dropped && { [dropped]: undefined }) });
  expect(texts).not.toEqual([]);
  expect(texts.filter((text) => !validate(JSON.parse(text)))).toEqual([]);
});
