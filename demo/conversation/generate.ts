/** Asks the engine for an answer, or for the rest of one. */

import { type ChatMessage, type Engine, ShaderLMError, type Usage } from "shaderlm";
import type { Answer, Attachment, Figures } from "../chats/chat.ts";
import { picturesIn, type Turn } from "../chats/versions.ts";
import { explain, explainRefusedPicture, explainWithPictures } from "../faults/fault.ts";
import { canReason, canSee } from "../loading/loaded.ts";
import { replySchema, requestOptions, settings } from "../settings/settings.ts";
import { assistantMessage, type History, historyOf, userMessage } from "./history.ts";

interface Request {
  engine: Engine;
  /** The last turn is the one to answer. */
  turns: Turn[];
  signal: AbortSignal;
  onText(): void;
}

/** Adds to `answer` as the reply streams, and then sets its ending. It does not throw. */
export async function generate(answer: Answer, request: Request): Promise<void> {
  const { engine, turns, signal } = request;
  const refused = new Set<string>();
  for (let skipped = 0; ; ) {
    const history = await historyOf(turns, ({ id }) => !canSee.value || refused.has(id));
    if (history.pictures.unseen > 0) answer.unseenPictures = history.pictures.unseen;
    const questions = history.questions.slice(skipped);
    const messages = [...systemMessages(), ...history.messages, userMessage(questions)];
    try {
      const usage = await stream(answer, messages, request);
      answer.figures = usage && figuresOf(usage, engine, skipped);
      return;
    } catch (error) {
      const code = error instanceof ShaderLMError ? error.code : undefined;
      // The engine drops old turns to fit the context, but not a part of the last message.
      if (code === "context-overflow" && questions.length > 1) {
        skipped++;
        continue;
      }
      const picture = refusedPictureOf(error, messages, history);
      // A refused picture of an earlier question would fail every later one too, so it is left out.
      if (picture && !picturesIn(turns.slice(-1)).some(({ id }) => id === picture.id)) {
        refused.add(picture.id);
        continue;
      }
      // Loading another model disposes of this one.
      answer.ending = signal.aborted || code === "disposed" ? "stopped" : "failed";
      if (answer.ending === "stopped") return;
      if (picture) answer.fault = explainRefusedPicture(error, picture.name);
      else answer.fault = history.pictures.seen.size > 0 ? explainWithPictures(error) : explain(error);
      return;
    }
  }
}

function systemMessages(): ChatMessage[] {
  const content = settings.value.systemPrompt.trim();
  return content ? [{ role: "system", content }] : [];
}

/** The engine names a picture that it cannot open by its place in the request. */
function refusedPictureOf(error: unknown, messages: ChatMessage[], history: History): Attachment | undefined {
  if (!(error instanceof ShaderLMError) || error.code !== "invalid-request") return undefined;
  const [, message, index] = /^messages\[(\d+)\]\.content\[(\d+)\]/.exec(error.message) ?? [];
  const part = messages[Number(message)]?.content?.[Number(index)];
  if (typeof part !== "object" || part.type !== "image_url") return undefined;
  return [...history.pictures.seen].find(([, blob]) => blob === part.image_url.url)?.[0];
}

async function stream(
  answer: Answer,
  asked: ChatMessage[],
  { engine, signal, onText }: Request,
): Promise<Usage | undefined> {
  const options = requestOptions(engine.info);
  const messages = [...asked];
  // A model that cannot reason starts an answer of its own below another's reasoning.
  if (answer.text || (answer.reasoning && canReason.value)) {
    messages.push(assistantMessage(answer));
    options.continue_final_message = true;
    // A reply goes on as it began, whatever the settings are now. Format 1 did not store its schema.
    options.chat_template_kwargs = { enable_thinking: answer.reasoning !== "" };
    if (answer.isJson) answer.schema ??= replySchema();
  } else {
    answer.schema = replySchema();
    answer.isJson = answer.schema && true;
  }
  const { schema } = answer;
  if (schema) options.response_format = { type: "json_schema", json_schema: { name: "reply", schema } };

  const chunks = await engine.chat.completions.create(
    {
      ...options,
      messages,
      // A full chat drops to half the context, so that it is not read again on every turn.
      truncation: { type: "retention_ratio", retention_ratio: 0.5 },
      stream: true,
      stream_options: { include_usage: true },
    },
    { signal },
  );
  let usage: Usage | undefined;
  for await (const chunk of chunks) {
    const [choice] = chunk.choices;
    answer.reasoning += choice?.delta.reasoning_content ?? "";
    answer.text += choice?.delta.content ?? "";
    if (choice?.finish_reason) answer.ending = choice.finish_reason === "length" ? "length" : "complete";
    usage = chunk.usage ?? usage;
    onText();
  }
  return usage;
}

function figuresOf(usage: Usage, { info }: Engine, skippedQuestions: number): Figures {
  return {
    firstTokenMs: usage.timings.first_token_ms,
    tokensPerSecond: usage.timings.decode_tokens_per_second,
    replyTokens: usage.completion_tokens,
    contextTokens: usage.total_tokens,
    contextLength: info.contextLength,
    droppedMessages: (usage.dropped_messages ?? 0) + skippedQuestions,
  };
}
