/** Turns the `instructions` and `input` of a Responses request into a chat's messages. */
import { ShaderLMError } from "../../error.ts";
import { anArray, anObject, aString, Fields, oneOf, rule, stringUpTo } from "../../fields.ts";
import type { RequestBudget } from "../budget.ts";
import type { ChatMessage, ImagePart, ToolCall } from "../completion-types.ts";
import { isCarrier, readCarriedText } from "./carried-text.ts";
import type { FieldNames } from "./field-names.ts";

const CODE = "invalid-request";
const aCallId = stringUpTo(16_384);
const aRole = oneOf("user", "assistant", "system", "developer");
const anItemType = oneOf("message", "function_call", "function_call_output", "reasoning", "item_reference");
const aPartType = oneOf("input_text", "output_text", "refusal", "input_image");
const textOrList = (items: string) =>
  rule<string | unknown[]>(
    `a string or an array of ${items}`,
    (value) => typeof value === "string" || Array.isArray(value),
  );

type Part = { type: "text"; text: string } | ImagePart;

/** What an item adds to the conversation. */
type Entry =
  | { role: ChatMessage["role"]; content: string | Part[]; contentPath?: string; callId?: string }
  | { role: "assistant"; reasoning: string }
  | { role: "assistant"; call: ToolCall };

interface Turn extends ChatMessage {
  content: Part[];
  tool_calls?: ToolCall[];
}

export function readInput(request: Fields, budget: RequestBudget, names: FieldNames): ChatMessage[] {
  const instructions = request.optional("instructions", aString);
  const input = request.required("input", textOrList("items"));
  const items = typeof input === "string" ? [{ role: "user", content: input }] : budget.take(input, "input");
  if (items.length === 0) throw request.invalid("input", "a string or an array of one or more items");
  const textOf = readCarriedText(
    items.flatMap((item) => (anObject.accepts(item) && aString.accepts(item.id) ? item.id : [])),
  );

  const turns: Turn[] = instructions ? [{ role: "system", content: [textPart(instructions)] }] : [];
  for (const [index, item] of items.entries()) {
    const path = `input[${index}]`;
    const fields = new Fields(item, path, CODE);
    const entry = readItem(fields, { path, budget, textOf });
    if (!entry) continue;
    // Labels of an item that a client sends back. The last is Codex's.
    fields.skip("id", "status", "phase", "created_by", "internal_chat_message_metadata_passthrough");
    fields.refuseTheRest({ async: false, caller: { type: "direct" } });
    addEntry(turns, entry, path, names);
  }
  return turns;
}

const textPart = (text: string): Part => ({ type: "text", text });

/** The reasoning, text and calls of one reply are several items, and become one message. */
function addEntry(turns: Turn[], entry: Entry, path: string, names: FieldNames): void {
  let turn = turns.at(-1);
  if (entry.role !== "assistant" || turn?.role !== "assistant") {
    turn = { role: entry.role, content: [] };
    names.add(`messages[${turns.push(turn) - 1}]`, path);
  }
  const message = `messages[${turns.length - 1}]`;
  if ("reasoning" in entry) {
    turn.reasoning_content = paragraphs([turn.reasoning_content ?? "", entry.reasoning]);
  } else if ("call" in entry) {
    turn.tool_calls ??= [];
    names.add(`${message}.tool_calls[${turn.tool_calls.push(entry.call) - 1}]`, path);
  } else {
    if (entry.callId !== undefined) turn.tool_call_id = entry.callId;
    // A call may cut a reply's text at any character, so what follows one goes on directly, as in a chat's content.
    if (entry.content.length > 0 && turn.content.length > 0 && !turn.tool_calls)
      turn.content.push(textPart("\n\n"));
    const parts = typeof entry.content === "string" ? [textPart(entry.content)] : entry.content;
    for (const [index, part] of parts.entries()) {
      if (part.text === "") continue;
      const at = turn.content.push(part) - 1;
      if (part.type === "image_url") names.add(`${message}.content[${at}]`, `${entry.contentPath}[${index}]`);
    }
  }
}

// Concatenation copies nothing, so the chat request can refuse a text that is far too long by its length alone.
const paragraphs = (texts: string[]) =>
  texts.reduce((all, text) => (all && text ? `${all}\n\n${text}` : all + text), "");

interface ItemContext {
  path: string;
  budget: RequestBudget;
  textOf(id: string): string | undefined;
}

/** Undefined for a carrier, whose text is read where its item stands. */
function readItem(fields: Fields, context: ItemContext): Entry | undefined {
  if (isCarrier(fields.optional("id", aString) ?? "")) return undefined;
  // A message and a reference may both leave their type out.
  const isReference = fields.has("id") && !fields.has("role") && !fields.has("content");
  switch (fields.optional("type", anItemType) ?? (isReference ? "item_reference" : "message")) {
    case "message":
      return { role: fields.required("role", aRole), ...readContent(fields, "content", context) };
    case "function_call": {
      // OpenAI's client adds this to a call, as it does `parsed` to a text.
      fields.skip("parsed_arguments");
      const id = fields.required("call_id", aCallId);
      const called = { name: fields.text("name"), arguments: fields.text("arguments") };
      return { role: "assistant", call: { id, type: "function", function: called } };
    }
    case "function_call_output":
      fields.skip("name");
      return {
        role: "tool",
        callId: fields.required("call_id", aCallId),
        ...readContent(fields, "output", context),
      };
    case "reasoning":
      return { role: "assistant", reasoning: readReasoning(fields, context) };
    case "item_reference":
      return readReference(fields.text("id"), context);
  }
}

function readContent(fields: Fields, key: string, { path, budget }: ItemContext) {
  const contentPath = `${path}.${key}`;
  const given = fields.required(key, textOrList("parts"));
  if (typeof given === "string") return { content: given };
  const content = budget.take(given, path).map((part, index) => readPart(part, `${contentPath}[${index}]`));
  return { content, contentPath };
}

function readPart(given: unknown, path: string): Part {
  const fields = new Fields(given, path, CODE);
  if (fields.has("file_id")) {
    const remedy = `Send an image as a data: URL in "image_url", and a document as text.`;
    throw new ShaderLMError(
      CODE,
      `"file_id" in ${path} is not supported, since no file is stored. ${remedy}`,
    );
  }
  if (fields.is("type", "input_file"))
    throw new ShaderLMError(CODE, `${path} is an "input_file", which no model reads. Send its text instead.`);
  const type = fields.required("type", aPartType);
  const part =
    type === "input_image" ? readImage(fields) : textPart(fields.text(type === "refusal" ? type : "text"));
  fields.skip("annotations", "logprobs", "parsed", "prompt_cache_breakpoint");
  fields.refuseTheRest();
  return part;
}

function readImage(fields: Fields): ImagePart {
  const url = fields.text("image_url");
  const detail = fields.optional("detail", oneOf("auto", "low", "high", "original")) ?? "auto";
  return { type: "image_url", image_url: { url, detail: detail === "original" ? "high" : detail } };
}

/** Other servers put the whole reasoning in `content`. Ours is in `summary`. */
function readReasoning(fields: Fields, { path, budget }: ItemContext): string {
  const [content, summary] = ["content", "summary"].map((key) =>
    paragraphs(
      budget
        .take(fields.optional(key, anArray) ?? [], path)
        .map((part, index) => new Fields(part, `${path}.${key}[${index}]`, CODE).text("text")),
    ),
  );
  fields.skip("encrypted_content");
  return content || summary || "";
}

function readReference(id: string, { path, textOf }: ItemContext): Entry {
  const text = textOf(id);
  if (text === undefined) {
    const remedy =
      "Send the item itself. The AI SDK does with providerOptions: { openai: { store: false } }.";
    throw new ShaderLMError(CODE, `${path} is an "item_reference", but no item is stored. ${remedy}`);
  }
  return id.startsWith("rs_") ? { role: "assistant", reasoning: text } : { role: "assistant", content: text };
}
