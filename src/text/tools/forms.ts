/** The syntaxes of one tool call. Each form has a parser, and a grammar that constrains decoding to it. */
import type { Json } from "../../fields.ts";
import type { ControlTokens } from "../control-tokens.ts";
import type { Grammar, GrammarBuilder } from "../grammar/index.ts";
import { repr } from "../python-builtins.ts";
import type { ReplyParts } from "../reply/reader.ts";
import type { Reading, Scanner } from "../reply/scanner.ts";
import { GEMMA_QUOTE, inString, parseValue, readValue } from "./arguments.ts";

/** The schema of each tool's arguments, by the tool's name. */
export type Schemas = ReadonlyMap<string, Json>;

export interface CallGrammarInput {
  g: GrammarBuilder;
  controls: ControlTokens;
  name: string;
  schema: Json;
  /** Names the schema in errors. */
  path: string;
}

export interface CallForm {
  /** Returns false, having written nothing, if what follows is not a call of one of the tools. */
  read?(scanner: Scanner, parts: ReplyParts, schemas: Schemas): Reading<boolean>;
  grammar(input: CallGrammarInput): Grammar;
  /** Writes a call as text, for families in which some templates leave earlier calls out of the prompt. */
  write?(name: string, values: Json): string;
}

const NAME = /^[\w.-]*/;

/** `{"name": "weather", "arguments": {"city": "Oslo"}}` */
export const jsonObject = (argumentsKey: string): CallForm => ({
  read: readJsonObject,
  grammar: ({ g, name, schema, path }) =>
    g.sequence(`{"name": "${name}", "${argumentsKey}": `, g.json(schema, { name: path }), "}"),
  write: (name, values) => spacedJson({ name, [argumentsKey]: values }),
});

/** `weather(city="Oslo")` */
export const python: CallForm = {
  read: readNamed({}),
  grammar: ({ g, name, schema, path }) => {
    const member = (key: string, value: Grammar) => g.sequence(`${key}=`, value);
    const notation = { true: "True", false: "False", null: "None" };
    return g.sequence(`${name}(`, g.members(schema, { member, separator: ", ", notation, name: path }), ")");
  },
  write: (name, values) => {
    const spell = (value: unknown) =>
      (value === null || typeof value === "boolean" ? repr : spacedJson)(value);
    const members = Object.entries(values).map(([key, value]) => `${key}=${spell(value)}`);
    return `${name}(${members.join(", ")})`;
  },
};

/** `call:weather{city:<|"|>Oslo<|"|>}` */
export const gemma: CallForm = {
  read: readNamed({ before: "call:" }),
  grammar: ({ g, controls, name, schema, path }) => {
    const notation = { quote: controls.idOf(GEMMA_QUOTE) ?? GEMMA_QUOTE, bareKeys: true };
    return g.sequence(`call:${name}`, g.json(schema, { notation, name: path }));
  },
};

/** `weather[ARGS]{"city": "Oslo"}`. Some of Mistral's models put an id of their own before `[ARGS]`. */
export const ministral: CallForm = {
  read: readNamed({ after: "[ARGS]" }),
  grammar: ({ g, controls, name, schema, path }) =>
    g.sequence(name, ...controls.parts("[ARGS]"), g.json(schema, { name: path })),
};

/** `weather <|constrain|>json<|message|>{"city": "Oslo"}`, which is read with the rest of gpt-oss's channels. */
export const harmony: CallForm = {
  grammar: ({ g, controls, name, schema, path }) =>
    g.sequence(name, ...controls.parts(" <|constrain|>json<|message|>"), g.json(schema, { name: path })),
};

/** `<function=weather>`, `<parameter=city>`, `Oslo`, `</parameter>` and `</function>`, a line each. */
export const xml: CallForm = {
  read: readXml,
  grammar: ({ g, name, schema, path }) => {
    const member = (key: string, value: Grammar) =>
      g.sequence(`<parameter=${key}>\n`, value, "\n</parameter>\n");
    const members = g.members(schema, { member, bareStringsWithout: "</parameter>", name: path });
    return g.sequence(`<function=${name}>\n`, members, "</function>");
  },
};

/** JSON with the spacing of Python's `json.dumps`, which models were trained on. */
export function spacedJson(value: unknown): string {
  return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
}

function readNamed({ before = "", after = "" }): CallForm["read"] {
  return function* (scanner, parts, schemas) {
    yield* scanner.take(before);
    const name = yield* scanner.match(NAME);
    if (!schemas.has(name)) return false;
    if (after) yield* scanner.textUntil(after);
    yield* scanner.skipSpace();
    if (!["{", "("].includes(yield* scanner.peek())) return false;
    parts.startCall(name);
    yield* readValue(scanner, { write: parts.arguments, visible: parts.visible });
    return true;
  };
}

/** The keys come in any order. Arguments are passed on as they arrive only if the name came first. */
function* readJsonObject(scanner: Scanner, parts: ReplyParts, schemas: Schemas): Reading<boolean> {
  const { visible } = parts;
  function* readWhole(): Reading<unknown> {
    const pieces: string[] = [];
    yield* readValue(scanner, { write: (json) => pieces.push(json), visible });
    yield* scanner.skipSpace();
    return parseValue(pieces.join(""));
  }
  if (!(yield* scanner.take("{"))) return false;
  const members = new Map<unknown, unknown>();
  let hasStarted = false;
  do {
    const key = yield* readWhole();
    if (!(yield* scanner.take(":"))) break;
    yield* scanner.skipSpace();
    const name = String(members.get("name"));
    const isArguments = key === "arguments" || key === "parameters";
    if (isArguments && !hasStarted && schemas.has(name) && (yield* scanner.peek()) === "{") {
      hasStarted = true;
      parts.startCall(name);
      yield* readValue(scanner, { write: parts.arguments, visible });
      yield* scanner.skipSpace();
    } else members.set(isArguments ? "arguments" : key, yield* readWhole());
  } while (yield* scanner.take(","));
  const isClosed = yield* scanner.take("}");
  if (hasStarted) return true;

  const name = String(members.get("name"));
  const given = members.has("arguments") ? members.get("arguments") : {};
  // Models that were trained on OpenAI's logs write the arguments as a string.
  const values = typeof given === "string" ? parseValue(given) : given;
  if (!isClosed || !schemas.has(name) || typeof values !== "object" || Array.isArray(values)) return false;
  parts.startCall(name);
  parts.arguments(JSON.stringify(values ?? {}));
  return true;
}

function* readXml(scanner: Scanner, parts: ReplyParts, schemas: Schemas): Reading<boolean> {
  const output = { write: parts.arguments, visible: parts.visible };
  if (!(yield* scanner.take("<function="))) return false;
  const name = yield* scanner.match(NAME);
  const schema = schemas.get(name);
  if (!schema || !(yield* scanner.take(">"))) return false;
  parts.startCall(name);
  output.write("{");
  for (let comma = ""; ; comma = ",") {
    yield* scanner.skipSpace();
    const tag = yield* scanner.take("<parameter=", "</function>");
    if (tag === "</function>") output.write("}");
    if (tag !== "<parameter=") return true;
    const key = parts.visible(yield* scanner.textUntil(">"));
    yield* scanner.take("\n");
    output.write(`${comma}${JSON.stringify(key)}:`);

    // Only the schema tells the number 3 from the text "3".
    const types = typesOf(Object(schema.properties)[key], schema);
    const ends = ["\n</parameter>", "</parameter>"];
    if (types.size === 1 && types.has("string")) {
      output.write('"');
      if (yield* scanner.until(ends, inString(output))) output.write('"');
    } else if (types.size > 0 && !types.has("string") && ["{", "["].includes(yield* scanner.peek())) {
      yield* readValue(scanner, output);
      yield* scanner.textUntil(...ends);
    } else {
      const text = parts.visible(yield* scanner.textUntil(...ends));
      const value = parseValue(text);
      const isText = value === undefined || (types.has("string") && !types.has(typeName(value)));
      output.write(JSON.stringify(isText ? text : value));
    }
  }
}

function typeName(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The types that a schema names, itself or through its alternatives. Integers count as numbers. */
function typesOf(start: unknown, root: Json): Set<unknown> {
  const types: unknown[] = [];
  // Iterating a Set also visits what is added meanwhile, and nothing twice, so cyclic references end.
  const schemas = new Set([start]);
  for (const schema of schemas) {
    const { type = [], anyOf = [], oneOf = [], allOf = [], $ref, ...rest }: Json = Object(schema);
    const constants = "const" in rest ? [rest.const] : [rest.enum ?? []].flat();
    types.push(...[type].flat(), ...constants.map(typeName));
    for (const alternative of [anyOf, oneOf, allOf].flat()) schemas.add(alternative);
    const path = typeof $ref === "string" ? $ref.split("/").slice(1) : [];
    if (path.length > 0) schemas.add(path.reduce((parent, key) => Object(parent)[key], root));
  }
  return new Set(types.map((type) => (type === "integer" ? "number" : type)));
}
