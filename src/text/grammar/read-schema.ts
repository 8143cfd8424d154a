/**
 * Reads a JSON schema into rules. Drafts 7 and 2020-12 come out alike, and so do keywords that say the same:
 * `enum` becomes a choice of exact rules. A keyword that cannot be enforced is dropped, which only ever admits
 * more values; in a strict schema it is refused. An unknown or invalid keyword is always refused.
 */
import { anObject, type Json } from "../../fields.ts";
import { EXTRA_FORMATS, STRING_FORMATS } from "./formats.ts";
import { divisorObstacle, justAbove } from "./numbers.ts";
import { type Pattern, readPattern } from "./pattern-syntax.ts";
import { resolvePointer } from "./pointer.ts";
import { createSchema, KINDS, type Kind, type Rules, refuse, type Schema } from "./schema.ts";
import type { Terms } from "./terms.ts";

const LIMITS = { depth: 100, schemas: 10_000, patternLength: 2000 };

const TYPES = new Map<unknown, Kind[]>([
  ["object", ["object"]],
  ["array", ["array"]],
  ["string", ["string"]],
  ["integer", ["integer"]],
  ["null", ["null"]],
  ["number", ["integer", "fraction"]],
  ["boolean", ["true", "false"]],
]);

/** Keywords that constrain nothing by themselves. `type` reads `nullable`. */
const ANNOTATION =
  /^(title|description|markdownDescription|default|examples?|deprecated|readOnly|writeOnly|content(MediaType|Encoding|Schema)|nullable|id|\$schema|\$comment|\$anchor|\$defs|definitions|x-.*)$/;

/** pydantic writes a bound under its Python name if the field is a union or has a validator. */
const PYDANTIC_BOUNDS = new Map([
  ["ge", "minimum"],
  ["le", "maximum"],
  ["gt", "exclusiveMinimum"],
  ["lt", "exclusiveMaximum"],
  ["multiple_of", "multipleOf"],
]);

/** `name` starts the paths in messages. */
export function readSchema(terms: Terms, root: unknown, name: string, isStrict: boolean): Schema {
  const known = new Map<unknown, Schema>();
  let total = 0;

  function checkCount(count: number, path: string): void {
    if (count > LIMITS.schemas)
      refuse(path, `takes the schema to more than ${LIMITS.schemas} schemas and enum values`);
  }

  function read(json: unknown, path: string, depth: number): Schema {
    const seen = known.get(json);
    if (seen) return seen;
    if (depth > LIMITS.depth) refuse(path, `is more than ${LIMITS.depth} schemas deep`);
    checkCount(++total, path);
    const schema = createSchema(path, json === false ? { kinds: [] } : {});
    known.set(json, schema);
    if (typeof json === "boolean") return schema;
    if (!anObject.accepts(json)) refuse(path, "must be a schema: an object, true or false");
    for (const [keyword, value] of Object.entries(json)) {
      const isIgnored =
        value === undefined || ANNOTATION.test(keyword) || (keyword === "$id" && json === root);
      if (!isIgnored) readKeyword(schema, json, keyword, depth + 1);
    }
    return schema;
  }

  function readKeyword(schema: Schema, json: Json, keyword: string, depth: number): unknown {
    const { rules, choices } = schema;
    const path = `${schema.path}.${keyword}`;
    const value = json[keyword];
    const mustBe = (what: string) => refuse(path, `must be ${what}`);
    // `true` and `false` are one schema each however often they come, so a list is also counted by itself.
    const list = (items = value): unknown[] => {
      if (!Array.isArray(items)) return mustBe("an array");
      checkCount(items.length, path);
      return items;
    };
    const entries = () =>
      list(Object.entries(anObject.accepts(value) ? value : mustBe("an object"))) as [string, unknown][];
    const string = (item = value) => (typeof item === "string" ? item : mustBe("text"));
    const keys = (items = value) => list(items).map((key) => string(key ?? null));
    const number = (item = value) => (Number.isFinite(item) ? Number(item) : mustBe("a number"));
    const count = () => (Number.isInteger(value) && number() >= 0 ? number() : mustBe("a count"));
    const child = (item = value, suffix = "") => read(item, path + suffix, depth);
    const children = () => list().map((item, index) => child(item ?? null, `[${index}]`));
    const set = (more: Rules) => Object.assign(rules, more);
    const atLeast = (bound: number) => set({ minimum: Math.max(bound, rules.minimum ?? -Infinity) });
    const atMost = (bound: number) => set({ maximum: Math.min(bound, rules.maximum ?? Infinity) });
    const match = (pattern?: Pattern) => pattern && set({ patterns: [...(rules.patterns ?? []), pattern] });
    const only = (kinds: readonly Kind[]) =>
      set({ kinds: (rules.kinds ?? KINDS).filter((kind) => kinds.includes(kind)) });
    const leaveToModel = (reason = "the keyword is not supported"): undefined => {
      if (isStrict) refuse(path, `cannot be enforced, since ${reason}. Remove it, or turn "strict" off`);
      schema.isLoose = true;
    };
    const pattern = (source: string) => {
      if (source.length > LIMITS.patternLength) mustBe(`at most ${LIMITS.patternLength} characters long`);
      terms.path = path;
      terms.spend(source.length >> 1);
      const result = readPattern(source);
      if ("error" in result) return refuse(path, `is not valid (${result.error})`);
      return "unsupported" in result ? leaveToModel(`it has ${result.unsupported}`) : result;
    };

    if (PYDANTIC_BOUNDS.has(keyword) && typeof value === "string")
      return leaveToModel("the bound is not a number");
    switch (PYDANTIC_BOUNDS.get(keyword) ?? keyword) {
      case "type": {
        const types = [value, json.nullable === true ? "null" : []].flat();
        return only(
          types.flatMap((type) => TYPES.get(type) ?? mustBe(`one of ${[...TYPES.keys()].join(", ")}`)),
        );
      }
      case "const":
        return choices.push(constants([value], path, depth));
      case "enum":
        return choices.push(constants(list(), path, depth));
      case "$ref": {
        const target = resolvePointer(root, string()) ?? mustBe("a pointer into this schema");
        return choices.push([read(target, name + string().slice(1).replaceAll("/", "."), depth)]);
      }
      case "allOf":
        return choices.push(...children().map((item) => [item]));
      case "anyOf":
        return choices.push(children());
      case "oneOf":
        schema.oneOf = children();
        return choices.push(schema.oneOf);
      case "discriminator":
        if (anObject.accepts(value) && typeof value.propertyName === "string")
          schema.tag = value.propertyName;
        return;
      case "not":
        // Zod writes `z.never()` as `not: {}`.
        if (value === true || (anObject.accepts(value) && entries().length === 0)) return choices.push([]);
        leaveToModel();
        return child();

      case "minimum":
        return atLeast(number());
      case "maximum":
        return atMost(number());
      // In draft 4 and OpenAPI 3.0 these two are booleans, which modify `minimum` and `maximum`.
      case "exclusiveMinimum":
        return value === false || atLeast(justAbove(number(value === true ? json.minimum : value)));
      case "exclusiveMaximum":
        return value === false || atMost(-justAbove(-number(value === true ? json.maximum : value)));
      case "multipleOf": {
        const obstacle = number() > 0 ? divisorObstacle(number()) : mustBe("above 0");
        return obstacle ? leaveToModel(obstacle) : set({ divisors: [...(rules.divisors ?? []), number()] });
      }

      case "minLength":
      case "maxLength":
      case "minItems":
      case "maxItems":
      case "maxProperties":
        return set({ [keyword]: count() });
      case "pattern":
        return match(pattern(string()));
      case "format":
        if (STRING_FORMATS.has(string())) return match(STRING_FORMATS.get(string()));
        if (value === "int32") {
          atLeast(-(2 ** 31));
          atMost(2 ** 31 - 1);
        }
        if (value === "int32" || value === "int64") return only(KINDS.filter((kind) => kind !== "fraction"));
        if (/^(float|double|binary|password|path)$/.test(string())) return;
        // Zod names many formats of its own, and spells each out as a pattern beside it.
        if ([json, json.allOf].flat().some((part) => anObject.accepts(part) && part.pattern)) return;
        return match(EXTRA_FORMATS.get(string()) ?? leaveToModel(`"${string().slice(0, 60)}" is unknown`));

      case "items":
        return set(Array.isArray(value) ? { prefixItems: children() } : { items: child() });
      case "prefixItems":
        // Only draft 7 has a list of `items`, and it knows no `prefixItems`.
        return Array.isArray(json.items) || set({ prefixItems: children() });
      case "additionalItems":
        return Array.isArray(json.items) && set({ items: child() });
      case "uniqueItems":
        return typeof value === "boolean"
          ? value && set({ uniqueItems: { leaveToModel } })
          : mustBe("true or false");

      case "properties":
        return set({
          properties: new Map(entries().map(([key, item]) => [key, child(item ?? null, `.${key}`)])),
        });
      case "patternProperties": {
        const patternProperties = new Map<Pattern, Schema>();
        for (const [source, item] of entries()) {
          const [keyPattern, valueSchema] = [pattern(source), child(item ?? null, `.${source}`)];
          if (keyPattern) patternProperties.set(keyPattern, valueSchema);
          // Without this pattern, there is no telling which properties are additional.
          else set({ additionalProperties: child(true) });
        }
        return set({ patternProperties });
      }
      case "additionalProperties": {
        const additional = child();
        rules.additionalProperties ??= additional;
        return;
      }
      case "propertyNames":
        return set({ propertyNames: child() });
      case "required":
        return set({ required: keys() });
      case "minProperties":
        return set({ minProperties: { count: count(), leaveToModel } });

      // The rest are never enforced, and are read only to refuse what is invalid.
      case "if":
      case "contains":
      case "unevaluatedItems":
        leaveToModel();
        return child();
      case "then":
      case "else":
      case "unevaluatedProperties":
        leaveToModel();
        if (value !== false) set({ needsUndeclared: true });
        return child();
      case "dependencies":
      case "dependentRequired":
      case "dependentSchemas":
        leaveToModel();
        for (const [key, item] of entries()) {
          const isList = keyword === "dependencies" ? Array.isArray(item) : keyword === "dependentRequired";
          if (isList) keys(item);
          else child(item, `.${key}`);
        }
        return set({ needsUndeclared: true });
      case "minContains":
      case "maxContains":
      case "max_digits":
      case "decimal_places":
        leaveToModel();
        return count();
      case "$id":
      case "$dynamicRef":
      case "$dynamicAnchor":
        return refuse(schema.path, `has the keyword "${keyword}", which is not supported there`);
    }
    return refuse(
      schema.path,
      `has the keyword "${keyword.slice(0, 60)}", which is unknown. Correct it, or start its name with "x-"`,
    );
  }

  /** Schemas that between them admit `values` alone. All the strings share one, so a long enum stays cheap. */
  function constants(values: unknown[], path: string, depth: number): Schema[] {
    const texts = new Set(values.filter((value) => typeof value === "string"));
    total += texts.size;
    checkCount(total, path);
    const others = values.flatMap((value) => (typeof value === "string" ? [] : exactly(value, path, depth)));
    return texts.size > 0 ? [createSchema(path, { kinds: ["string"], texts }), ...others] : others;
  }

  function exactly(value: unknown, path: string, depth: number): Schema {
    const constant = (item: unknown) => ({ const: item });
    if (Array.isArray(value)) {
      const prefixItems = value.map(constant);
      return read({ type: "array", prefixItems, items: false, minItems: value.length }, path, depth);
    }
    if (anObject.accepts(value)) {
      const required = Object.keys(value);
      checkCount(required.length, path);
      const properties = Object.fromEntries(required.map((key) => [key, constant(value[key])]));
      return read({ type: "object", properties, required, additionalProperties: false }, path, depth);
    }
    if (typeof value === "number")
      return read({ type: "number", minimum: value, maximum: value }, path, depth);
    checkCount(++total, path);
    return createSchema(path, { kinds: KINDS.filter((kind) => kind === `${value}`) });
  }

  return read(root, name, 0);
}
