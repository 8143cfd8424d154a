/** The plan of a reply that may call tools or must be JSON. A plain chat never loads this. */

import { ShaderLMError } from "../../error.ts";
import type { Json } from "../../fields.ts";
import type { ReplyRules } from "../../protocol/backend.ts";
import { createMatcher, type Grammar, GrammarBuilder, type Vocabulary } from "../../text/grammar/index.ts";
import type { ReplyFormat } from "../../text/reply/reader.ts";
import {
  type CallReading,
  callsGrammar,
  findSyntax,
  freeTextGrammar,
  readCallMessage,
  readCalls,
  readThoughts,
} from "../../text/tools/index.ts";
import type { CallSyntax, ToolDefinition } from "../../text/tools/syntaxes.ts";
import { chooseTemplate } from "./prompt.ts";
import type { ChatModel, ReplyPlan } from "./types.ts";

/** One `Vocabulary` object per model, since the matcher caches its token trie by that object. */
const VOCABULARIES = new WeakMap<ChatModel, Vocabulary>();
const NO_BYTES = new Uint8Array();

export function planStructuredReply(model: ChatModel, rules: ReplyRules, format: ReplyFormat): ReplyPlan {
  const { controls } = model;
  const { tools, toolChoice, schema } = rules;
  const syntax = tools.length > 0 ? findSyntax(chooseTemplate(model, rules).source) : undefined;
  const schemas = new Map(tools.map((tool) => [tool.function.name, argumentsSchema(tool)]));
  const isForced = toolChoice !== "auto" && toolChoice !== "none";
  // A forced call is read as if it were the whole answer, whatever text it follows.
  const earlierText = isForced ? "" : format.answer;
  // JSON and calls exclude each other, so JSON that has begun rules out a call.
  const calls: CallReading | undefined =
    syntax && toolChoice !== "none" && !(schema && earlierText)
      ? {
          syntax,
          schemas,
          parallel: rules.parallelCalls,
          onlyAtStart: !!schema,
          isExact: !!schema || rules.strictCalls,
          earlierText,
        }
      : undefined;

  const plan: ReplyPlan = {
    format: {
      ...format,
      *readAnswer(scanner, parts) {
        if (schema && !earlierText) yield* scanner.skipSpace();
        yield* calls ? readCalls(scanner, parts, calls) : scanner.until([], parts.content);
      },
      ...(calls && {
        readCallMessage: (scanner, parts) => readCallMessage(scanner, parts, calls),
      }),
      // No grammar holds a call in the reasoning to its schema.
      ...(calls?.isExact === false && {
        readThoughts: (scanner, parts, close) => readThoughts(scanner, parts, calls, close),
      }),
    },
    endToken: calls && controls.idOf(calls.syntax.endToken ?? ""),
  };
  // A model that has called tools before may try again when shown none. A call with no opening tag is harmless text.
  const barsCalls = toolChoice === "none" && syntax && !syntax.opens.includes("");
  if (!schema && !barsCalls && !rules.strictCalls) return plan;

  function build(): [GrammarBuilder, Grammar] {
    const strictSchemas = tools.map((tool) => tool.function.strict && tool.function.parameters);
    const g = new GrammarBuilder([...strictSchemas, rules.strictSchema && schema]);
    const answer = answerGrammar({ g, model, syntax, format }, rules);
    // The model must write the trimmed space again, since the answer's grammar starts after it.
    return [g, g.sequence(format.trimmedSpace ?? "", thinkingGrammar(g, model, format), answer)];
  }
  // A grammar may take megabytes, so a request in the queue has none yet.
  let built: [GrammarBuilder, Grammar] | undefined;
  return {
    ...plan,
    constrain(endTokens) {
      built ??= build();
      return createMatcher(...built, vocabularyOf(model), endTokens);
    },
  };
}

/** As in OpenAI's API, a tool that declares no parameters takes none. */
function argumentsSchema(tool: ToolDefinition): Json {
  return tool.function.parameters ?? { properties: {}, additionalProperties: false };
}

function thinkingGrammar(g: GrammarBuilder, { controls }: ChatModel, format: ReplyFormat): Grammar {
  const { reasoning, thinking } = format;
  if (!reasoning || thinking === "closed") return g.sequence();
  const [close = "", ...afterClose] = controls.parts(reasoning.close);
  const rest = g.sequence(
    g.textUntil(close),
    ...afterClose,
    reasoning.answer ? "" : g.repeat("\n", { max: 2 }),
  );
  if (thinking === "open") return rest;
  return g.optional(g.sequence(...controls.parts(reasoning.open + (reasoning.label ?? "")), rest));
}

interface AnswerContext {
  g: GrammarBuilder;
  model: ChatModel;
  syntax: CallSyntax | undefined;
  format: ReplyFormat;
}

function answerGrammar({ g, model, syntax, format }: AnswerContext, rules: ReplyRules): Grammar {
  const { tools, toolChoice, schema } = rules;
  const { reasoning, thinking, answer = "" } = format;
  const markup = (text = "") => g.sequence(...model.controls.parts(text));
  // gpt-oss's answer is a message with a header, which the prompt holds already if that message is continued.
  const isInMessage = !!reasoning?.answer && thinking === "closed";
  const opening = markup(isInMessage ? "" : reasoning?.answer);
  const json = schema && g.sequence(opening, jsonGrammar(g, schema, answer));
  if (!syntax) return json ?? g.anything;
  const context = { g, controls: model.controls, syntax };
  const content = json ?? g.sequence(opening, freeTextGrammar(context));
  if (toolChoice === "none") return content;

  const callable = tools.flatMap((tool, index) => {
    const { name } = tool.function;
    if (typeof toolChoice === "object" && toolChoice.name !== name) return [];
    return { name, schema: argumentsSchema(tool), path: `tools[${index}].function.parameters` };
  });
  const calls = g.sequence(markup(isInMessage ? reasoning.close : ""), callsGrammar(context, callable));
  if (toolChoice !== "auto") return calls;
  // Text may come before a call, unless it is JSON or the call has no opening to be found by.
  const isEitherOr = json || syntax.calls === "single";
  if (!isEitherOr) return g.sequence(content, g.optional(calls));
  return answer ? content : g.choice(content, calls);
}

/** The rest of the JSON, after the text that a continued message holds. */
function jsonGrammar(g: GrammarBuilder, schema: Json, earlierText: string): Grammar {
  const whole = g.sequence(g.space, g.json(schema, { name: "response_format.json_schema.schema" }));
  const rest = earlierText ? g.after(whole, earlierText) : whole;
  if (rest) return rest;
  throw new ShaderLMError(
    "invalid-request",
    `The last message cannot be continued under "response_format": no reply that it allows begins with that text. ` +
      "Correct the text, or leave the format out.",
  );
}

function vocabularyOf(model: ChatModel): Vocabulary {
  const { vocabularySize, tokenizer, controls } = model;
  const vocabulary = VOCABULARIES.get(model) ?? {
    size: vocabularySize,
    bytesOf: (id: number) => (controls.has(id) ? NO_BYTES : tokenizer.bytesOf(id)),
  };
  VOCABULARIES.set(model, vocabulary);
  return vocabulary;
}
