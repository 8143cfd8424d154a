/** Reads the nested parts of a chat request: messages, tools, the response format, truncation and the prediction. */
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";
import {
  aBoolean,
  anArray,
  anObject,
  aString,
  check,
  Fields,
  numberFrom,
  oneOf,
  rule,
  stringUpTo,
} from "../fields.ts";
import type { Chat, ReplyRules } from "../protocol/backend.ts";
import type { ImagePart, ImageSource } from "../protocol/images.ts";
import type { EarlierCall, Message } from "../text/chat-template.ts";
import type { ToolDefinition } from "../text/tools/syntaxes.ts";
import type { RequestBudget } from "./budget.ts";

const CODE = "invalid-request";
const MAX_TOOLS = 128;
export const MAX_IMAGES = 64;
const MAX_MESSAGES = 32_768;
/** A longer relative URL is likely base64 that lacks its "data:", and must not go to the page's server as a path. */
const MAX_RELATIVE_URL = 2048;

/** A name or an id. Some gateways keep a signature of kilobytes in a call's id. */
export const aLabel = stringUpTo(16_384);
const someArguments = stringUpTo(1_000_000);
const aPrediction = stringUpTo(1_000_000);
const someMessages = rule<unknown[]>(
  `an array of one or more messages, up to ${MAX_MESSAGES}`,
  (value) => Array.isArray(value) && value.length > 0 && value.length <= MAX_MESSAGES,
);
const someContent = rule<string | unknown[]>(
  "a string or an array of parts",
  (value) => typeof value === "string" || Array.isArray(value),
);
const someTools = rule<unknown[]>(
  `an array of up to ${MAX_TOOLS} tools`,
  (value) => Array.isArray(value) && value.length <= MAX_TOOLS,
);
const aToolName = rule<string>(
  `1 to 128 letters, digits, "_", "-" or "."`,
  (value) => typeof value === "string" && /^[\w.-]{1,128}$/.test(value),
);
const aToolChoice = rule<"auto" | "none" | "required" | Json>(
  `"auto", "none", "required" or an object that names a function`,
  (value) => oneOf("auto", "none", "required").accepts(value) || anObject.accepts(value),
);
const aTruncation = rule<"auto" | "disabled" | Json>(
  `"auto", "disabled" or { type: "retention_ratio", retention_ratio }`,
  (value) => value === "auto" || value === "disabled" || anObject.accepts(value),
);
const anImage = rule<ImageSource>(
  "a data: URL, an address, a Blob or an ImageBitmap",
  (value) =>
    typeof value === "string" ||
    value instanceof Blob ||
    (globalThis.ImageBitmap && value instanceof ImageBitmap),
);
const FUNCTION = oneOf("function");

/** What clients and gateways leave on a message, a part, a call or a tool. The model never sees them. */
const NO_EFFECT = [
  ...["id", "index", "annotations", "cache_control", "prompt_cache_breakpoint", "eager_input_streaming"],
  // The helpers of OpenAI's client add the results of their parsers.
  ...["parsed", "parsed_arguments"],
  // Signed or encrypted reasoning, which only its provider can read. The plain text is in `reasoning_content`.
  ...["reasoning_details", "reasoning_items", "thinking_blocks", "provider_specific_fields", "extra_content"],
];

function refuseUnknown(fields: Fields, harmless?: Json): void {
  fields.skip(...NO_EFFECT);
  fields.refuseTheRest(harmless);
}

export function readMessages(request: Fields, budget: RequestBudget): Pick<Chat, "messages" | "images"> {
  const given = budget.take(request.required("messages", someMessages), "messages");
  const images: ImagePart[] = [];
  const messages = Array.from(given, (each, message) =>
    readMessage(each, `messages[${message}]`, budget, (image) => {
      if (images.push({ ...image, message }) > MAX_IMAGES)
        throw new ShaderLMError(
          CODE,
          `${image.name} takes the request over its limit of ${MAX_IMAGES} images.`,
        );
    }),
  );
  return images.length > 0 ? { messages, images } : { messages };
}

export function readReplyRules(request: Fields, budget: RequestBudget): ReplyRules {
  const tools = Array.from(request.optional("tools", someTools) ?? [], (tool, index) =>
    readTool(tool, `tools[${index}]`, budget),
  );
  const names = tools.map((tool) => tool.function.name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new ShaderLMError(CODE, `Two of the tools are named "${repeated}".`);
  const toolChoice = readToolChoice(request.optional("tool_choice", aToolChoice) ?? "auto", names);
  return {
    tools,
    toolChoice,
    strictCalls: toolChoice === "auto" ? tools.some((tool) => tool.function.strict) : toolChoice !== "none",
    // As in OpenAI's API, a tool that is asked for by name is called once.
    parallelCalls:
      (request.optional("parallel_tool_calls", aBoolean) ?? true) && typeof toolChoice === "string",
    schema: readResponseSchema(request.optional("response_format", anObject) ?? { type: "text" }, budget),
    strictSchema: request.section("response_format").section("json_schema").optional("strict", aBoolean),
  };
}

/** Undefined if no turn may be dropped. */
export function readTruncation(request: Fields): { retentionRatio?: number } | undefined {
  const truncation = request.optional("truncation", aTruncation) ?? "disabled";
  if (typeof truncation === "string") return truncation === "auto" ? {} : undefined;
  const fields = request.section("truncation");
  fields.required("type", oneOf("retention_ratio"));
  const retentionRatio = fields.required("retention_ratio", numberFrom(0, 1));
  fields.refuseTheRest();
  return { retentionRatio };
}

export function readPrediction(request: Fields, budget: RequestBudget): string | undefined {
  const path = "prediction";
  if (!request.optional(path, anObject)) return undefined;
  const fields = request.section(path);
  fields.required("type", oneOf("content"));
  const content = fields.required("content", someContent);
  fields.refuseTheRest();
  const text = typeof content === "string" ? content : joinTextParts(budget.take(content, path), path);
  return check(text, aPrediction, `${path}.content`, CODE);
}

type OnImage = (image: Omit<ImagePart, "message">) => void;

function readMessage(given: unknown, path: string, budget: RequestBudget, onImage: OnImage): Message {
  const fields = new Fields(given, path, CODE);
  const role = fields.required("role", oneOf("system", "developer", "user", "assistant", "tool"));
  const name = fields.optional("name", aLabel);
  const own = role === "assistant" ? readAssistantFields(fields, path, budget) : {};
  // OpenAI's clients leave out the content of a reply that had only calls, reasoning or a refusal.
  const refusal = role === "assistant" ? (fields.optional("refusal", aString) ?? "") : undefined;
  const content =
    refusal === undefined
      ? fields.required("content", someContent)
      : fields.optional("content", someContent) || refusal;
  const message: Message = {
    role: role === "developer" ? "system" : role,
    // Most templates take only strings.
    content: typeof content === "string" ? content : joinTextParts(budget.take(content, path), path, onImage),
    ...(name !== undefined && { name }),
    ...(role === "tool" && { tool_call_id: fields.required("tool_call_id", aLabel) }),
    ...own,
  };
  refuseUnknown(fields, { tool_calls: [], images: [] });
  return message;
}

/** Templates ask whether a field is there, so an empty one is left out. */
function readAssistantFields(fields: Fields, path: string, budget: RequestBudget): Partial<Message> {
  const otherSpelling = fields.optional("reasoning", aString);
  const reasoning = fields.optional("reasoning_content", aString) || otherSpelling;
  const calls = Array.from(budget.take(fields.optional("tool_calls", anArray) ?? [], path), (call, index) =>
    readCall(call, `${path}.tool_calls[${index}]`, budget),
  );
  return {
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

function readCall(call: unknown, path: string, budget: RequestBudget): EarlierCall {
  const fields = new Fields(call, path, CODE);
  const id = fields.required("id", aLabel);
  fields.optional("type", FUNCTION);
  const called = fields.section("function");
  const name = called.required("name", aToolName);
  const text = called.required("arguments", someArguments);
  refuseUnknown(called);
  refuseUnknown(fields);

  let values: unknown;
  try {
    values = JSON.parse(text);
  } catch {
    // The token limit may have cut the call off, which must not end the conversation.
  }
  const where = `${path}.function.arguments`;
  if (anObject.accepts(values))
    return { id, type: "function", function: { name, arguments: budget.copy(values, where) } };
  // Mending takes time for each value and quote, so those count as the values of whole arguments do.
  budget.take(text.match(/[,[{"]/g) ?? [], where);
  return { id, type: "function", function: { name, arguments: {}, brokenArguments: text } };
}

/** Without `onImage`, every part must be text. */
function joinTextParts(parts: unknown[], path: string, onImage?: OnImage): string {
  let text = "";
  for (const [index, part] of parts.entries()) {
    const name = `${path}.content[${index}]`;
    const fields = new Fields(part, name, CODE);
    const type = fields.required("type", onImage ? oneOf("text", "image_url", "refusal") : oneOf("text"));
    // Concatenation copies nothing, so a text that is far too long is refused by its length alone.
    if (type !== "image_url") text += fields.text(type);
    else onImage?.({ ...readImage(fields.section("image_url")), name, offset: text.length });
    refuseUnknown(fields);
  }
  return text;
}

function readImage(fields: Fields): Pick<ImagePart, "source" | "isLowDetail"> {
  const url = fields.required("url", anImage);
  const isLowDetail = fields.optional("detail", oneOf("auto", "low", "high", "original")) === "low";
  fields.refuseTheRest();
  // A worker would resolve a relative address against its own script.
  const base = globalThis.document?.baseURI;
  const isRelative =
    typeof url === "string" &&
    base &&
    url.length <= MAX_RELATIVE_URL &&
    /^[^:]+(\?|$)/.test(url) &&
    URL.canParse(url, base);
  return { source: isRelative ? new URL(url, base).href : url, isLowDetail };
}

function readTool(tool: unknown, path: string, budget: RequestBudget): ToolDefinition {
  const fields = new Fields(tool, path, CODE);
  fields.required("type", FUNCTION);
  const declared = fields.section("function");
  declared.required("name", aToolName);
  declared.optional("description", aString);
  declared.optional("parameters", anObject);
  declared.optional("strict", aBoolean);
  refuseUnknown(declared);
  refuseUnknown(fields);
  // Templates print a tool as it is, so the copy keeps the order of its keys.
  const copy = budget.copySetup(tool as ToolDefinition, path);
  for (const part of [copy, copy.function] as Json[]) {
    for (const key in part) if (part[key] === null || NO_EFFECT.includes(key)) delete part[key];
  }
  return copy;
}

function readToolChoice(
  choice: "auto" | "none" | "required" | Json,
  names: string[],
): ReplyRules["toolChoice"] {
  if (choice === "auto" || choice === "none") return choice;
  if (names.length === 0)
    throw new ShaderLMError(CODE, `"tool_choice" asks for a call, but there are no "tools".`);
  if (choice === "required") return choice;
  const fields = new Fields(choice, "tool_choice", CODE);
  fields.required("type", FUNCTION);
  const chosen = fields.section("function");
  const name = chosen.required("name", oneOf(...names));
  chosen.refuseTheRest();
  fields.refuseTheRest();
  return { name };
}

function readResponseSchema(format: Json, budget: RequestBudget): Json | undefined {
  const fields = new Fields(format, "response_format", CODE);
  const type = fields.required("type", oneOf("text", "json_object", "json_schema"));
  const declared = type === "json_schema" ? fields.section("json_schema") : undefined;
  fields.refuseTheRest();
  if (!declared) return type === "text" ? undefined : { type: "object" };
  const schema = budget.copySetup(
    declared.required("schema", anObject),
    "response_format.json_schema.schema",
  );
  declared.skip("name", "description", "strict");
  declared.refuseTheRest();
  return schema;
}
