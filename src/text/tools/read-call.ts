/** Reads one call, in any family's form: after an opening tag, models also write the forms of other families. */
import { anObject } from "../../fields.ts";
import type { Reading, Write } from "../reply/scanner.ts";
import { parseJson, readKey, readValue } from "./arguments.ts";
import { FUNCTION_OPENS, readXmlCall } from "./read-xml.ts";
import {
  ahead,
  type CallSink,
  declaredKeys,
  findTool,
  isAtTag,
  isCutOff,
  type Outcome,
  type Source,
} from "./source.ts";

const NAME_KEYS = ["name", "function"];
const ARGUMENTS_KEYS = ["arguments", "parameters"];
/** Other keys under which models put the arguments, unless the tool has a parameter of that name. */
const RARE_ARGUMENTS_KEYS = ["args", "input"];
/** Keys that describe the call itself, and are no arguments. */
const OWN_KEYS = ["id", "call_id", "index", "type"];
const SCHEMA_KEYS = ["type", "properties", "required", "$schema"];
/** Skipped before a key. Skipping `{` also enters doubled braces, and OpenAI's `"function": {…}`. */
const BEFORE_KEY = /^[\s,;{]/;

/** The JSON text of each member of an object, by its key. */
type Members = Map<string, string>;

/** If what follows is not a call of one of the tools, nothing is written, though some of it may have been read. */
export function* readCall(source: Source, sink: CallSink, isTagged: boolean): Reading<Outcome> {
  const { scanner } = source;
  if ((yield* scanner.peek()) === "{") return yield* readJsonCall(source, sink, isTagged);
  if (yield* ahead(scanner, scanner.take(...FUNCTION_OPENS))) return yield* readXmlCall(source, sink);
  return yield* readNamedCall(source, sink);
}

/** Reads the arguments of a call whose name is known. A tool that requires none may be called without. */
export function* readArguments(source: Source, sink: CallSink, name: string): Reading<Outcome> {
  const { scanner } = source;
  if (/^[{(]/.test(yield* scanner.peek())) {
    sink.start(name);
    return (yield* readValue(source, sink.arguments, declaredKeys(source, name))) ? "whole" : "mended";
  }
  const required = source.schemas.get(name)?.required;
  const needsArguments = Array.isArray(required) && required.length > 0;
  if (needsArguments || !(yield* isAtTag(source)) || (yield* isCutOff(scanner))) return undefined;
  sink.start(name);
  sink.arguments("{}");
  return "mended";
}

/** `weather(…)`, `call:weather{…}` or `weather[ARGS]{…}` */
function* readNamedCall(source: Source, sink: CallSink): Reading<Outcome> {
  const { scanner } = source;
  while (yield* scanner.take("call:"));
  const name = findTool(source, yield* scanner.match(/^[\w.:-]/));
  if (!name) return undefined;
  if (yield* scanner.take("[CALL_ID]")) yield* scanner.match(/^[\w-]/);
  do yield* scanner.skipSpace();
  while (yield* scanner.take("[ARGS]"));
  return yield* readArguments(source, sink, name);
}

/** The keys come in any order. Arguments are passed on as they arrive only if the name came first. */
function* readJsonCall(source: Source, sink: CallSink, isTagged: boolean): Reading<Outcome> {
  const { scanner, isExact } = source;
  // Beside a grammar's calls stands free text, which is kept only from holding these very characters.
  if (isExact && !(yield* ahead(scanner, scanner.take('{"name"')))) return undefined;
  const members: Members = new Map();
  const streamed = new OpenArguments(sink.arguments);
  const isDescribed = (tool: string) =>
    !isTagged && members.has("description") && !declaredKeys(source, tool).has("description");
  let name: string | undefined;
  let outcome: Outcome;
  let isWhole = true;
  let isWrapped = false;
  for (;;) {
    // After the arguments, a brace opens the next call of a list, though this one lacks its end.
    if (outcome && !/^\s*[,;][^{]*$/.test(yield* ahead(scanner, scanner.match(BEFORE_KEY)))) break;
    yield* scanner.match(BEFORE_KEY);
    const key = yield* readKey(source);
    if (key === undefined) break;
    yield* scanner.skipSpace();
    if (key === "function" && (yield* scanner.peek()) === "{") {
      isWrapped = true;
      continue;
    }
    if (name && !outcome && isArgumentsKey(source, name, key) && !isDescribed(name)) {
      // Arguments in quotes, with none of their own escaped.
      const isQuoted = yield* ahead(scanner, scanner.take('"{"', "\"{'"));
      if (isQuoted) scanner.position++;
      const mayBeSchema = key === "parameters" && (yield* ahead(scanner, startsSchema(source, name)));
      if (!mayBeSchema && (yield* scanner.peek()) === "{")
        outcome = yield* readArguments(source, { ...sink, arguments: streamed.write }, name);
      if (isQuoted) yield* scanner.take('"');
      if (outcome) continue;
    }
    let json = "";
    if (!(yield* readValue(source, (piece) => (json += piece)))) isWhole = false;
    const given = NAME_KEYS.includes(key) && !name ? parseJson(json) : undefined;
    if (typeof given === "string" && findTool(source, given)) name = findTool(source, given);
    else members.set(key, json);
  }
  if (outcome) yield* scanner.skipSpace();
  const isClosed = yield* scanner.take("}");
  if (!name) return undefined;
  if (isClosed && isWrapped) yield* skipOwnMembers(source);
  if (outcome) {
    // Half a call must not pass for a whole one, so what the token limit cut off stays open.
    if (isClosed || !scanner.isCut) streamed.close(misplacedArguments(source, name, members));
    return outcome;
  }
  if (isExact || !isClosed || !isWhole || isDescribed(name)) return undefined;

  const json = gatherArguments(source, name, members);
  if (!json) return undefined;
  sink.start(name);
  streamed.write(json);
  streamed.close(misplacedArguments(source, name, members));
  return "whole";
}

/** Skips what follows `"function": {…}` in OpenAI's form of a call. */
function* skipOwnMembers(source: Source): Reading {
  const { scanner } = source;
  for (;;) {
    const start = scanner.position;
    yield* scanner.match(/^[\s,]/);
    if (OWN_KEYS.includes((yield* readKey(source)) ?? "")) yield* readValue(source, () => {});
    else {
      scanner.position = start;
      return;
    }
  }
}

function isArgumentsKey(source: Source, name: string, key: string): boolean {
  return (
    ARGUMENTS_KEYS.includes(key) ||
    (RARE_ARGUMENTS_KEYS.includes(key) && !declaredKeys(source, name).has(key))
  );
}

/** Whether an object starts as the schema in the tool's definition would, and not as its arguments. */
function* startsSchema(source: Source, name: string): Reading<boolean> {
  if (source.isExact || !(yield* source.scanner.take("{"))) return false;
  yield* source.scanner.skipSpace();
  const key = (yield* readKey(source)) ?? "";
  return SCHEMA_KEYS.includes(key) && !declaredKeys(source, name).has(key);
}

/** The tool's parameters that stand beside the object of arguments, and not in it. */
function misplacedArguments(source: Source, name: string, members: Members): Members {
  const isMisplaced = (key: string) =>
    declaredKeys(source, name).has(key) && !OWN_KEYS.includes(key) && !ARGUMENTS_KEYS.includes(key);
  return new Map([...members].filter(([key]) => isMisplaced(key)));
}

/** The arguments among the members of a call that was read whole. Undefined unless it is plain which they are. */
function gatherArguments(source: Source, name: string, members: Members): string | undefined {
  const keys = declaredKeys(source, name);
  const [key, json] = [...members].find(([each]) => isArgumentsKey(source, name, each)) ?? [];
  if (json === undefined) {
    const rest = [...members].filter(([each]) => keys.has(each) || !OWN_KEYS.includes(each));
    if (rest.every(([each]) => keys.has(each))) return `{${rest.map(spellMember)}}`;
    const [sole, ...others] = rest.filter(([each]) => !OWN_KEYS.includes(each));
    return others.length === 0 && sole?.[1].startsWith("{") ? sole[1] : undefined;
  }
  // Models that were trained on OpenAI's logs write the arguments as a string.
  const given = parseJson(json);
  const text = typeof given === "string" ? given.trim() : json;
  if (text === "" || text === "null") return "{}";
  const values = parseJson(text);
  if (!anObject.accepts(values)) return undefined;
  const isSchema =
    key === "parameters" && values.type === "object" && "properties" in values && !keys.has("properties");
  return isSchema ? undefined : text;
}

const spellMember = ([key, json]: [string, string]) => `${JSON.stringify(key)}:${json}`;

/** Passes on the JSON of an object, but holds back its closing brace, so that members can still be added. */
class OpenArguments {
  readonly #write: Write;
  #json = "";
  #held = "";

  constructor(write: Write) {
    this.#write = write;
  }

  readonly write: Write = (piece) => {
    const text = this.#held + piece;
    this.#json += piece;
    this.#held = text.endsWith("}") ? "}" : "";
    if (text !== this.#held) this.#write(text.slice(0, text.length - this.#held.length));
  };

  /** Adds those of `members` that the object lacks. */
  close(members: Members): void {
    const keys = new Set(members.size > 0 ? Object.keys(Object(parseJson(this.#json))) : []);
    const added = [...members].filter(([key]) => !keys.has(key)).map(spellMember);
    this.#write((keys.size > 0 && added.length > 0 ? "," : "") + added + this.#held);
  }
}
