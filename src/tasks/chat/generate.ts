/**
 * Generates a request's choices, side by side. Batches of tokens become pieces, until an end token, a stop string or
 * the limit. A choice that fails stops the others.
 */
import type {
  GenerationRequest,
  Sampling,
  TokenBatch,
  TokenGenerator,
  TokenLogprobs,
} from "../../generation/types.ts";
import type { CallContext, Generation, Piece } from "../../protocol/backend.ts";
import type { ChatLogprobs, TokenLogprob, Usage } from "../../protocol/reply-types.ts";
import type { InTurn } from "../../runtime/turns.ts";
import { ReplyReader } from "../../text/reply/reader.ts";
import type { Tokenizer } from "../../text/tokenizer.ts";
import { endsOfTurn } from "./end-of-turn.ts";
import { chooseSampling } from "./generation-config.ts";
import { chooseTemplate } from "./prompt.ts";
import { planReply } from "./reply-plan.ts";
import type { ChatModel, ReplyPlan } from "./types.ts";
import { meterUsage, type UsageMeter } from "./usage.ts";

/** OpenAI's logprob for a token of probability zero, since JSON has no infinity. */
const LEAST_LOGPROB = -9999;

/** What the choices of one request have in common. */
interface Reply {
  model: ChatModel;
  request: Generation;
  plan: ReplyPlan;
  endTokens: ReadonlySet<number>;
  prediction: readonly number[] | undefined;
  meter: UsageMeter;
  inSharedTurn: InTurn<Pick<TokenGenerator, "generate">>;
  onEvent?: (piece: Piece) => void;
}

export async function generate(
  model: ChatModel,
  request: Generation,
  { signal, ...context }: CallContext<Piece> & Pick<Reply, "inSharedTurn">,
): Promise<Usage> {
  signal.throwIfAborted();
  const meter = meterUsage(request.prompt, { hasPrediction: request.prediction !== undefined });
  const prediction = encodePrediction(model, request);
  const plan = planReply(model, request.rules, request.prompt.start);
  const reply = {
    ...context,
    model,
    request,
    plan,
    meter,
    prediction,
    endTokens: chooseEndTokens(model, request, plan),
  };
  const { seed, ...sampling } = chooseSampling(request.sampling, model.generationConfig);

  // A signal for each choice: Node warns of a leak when many listeners wait on one.
  const controllers = Array.from({ length: request.choiceCount }, () => new AbortController());
  const stopAll = (reason: unknown) => {
    for (const controller of controllers) controller.abort(reason);
  };
  const abort = () => stopAll(signal.reason);
  signal.addEventListener("abort", abort);
  try {
    await Promise.all(
      controllers.map(({ signal }, index) =>
        // Each choice's seed steps towards zero, so that it stays a safe integer.
        generateChoice(reply, {
          index,
          signal,
          sampling: { ...sampling, seed: seed > 0 ? seed - index : seed + index },
        }),
      ),
    );
    return meter.usage();
  } catch (error) {
    stopAll(error);
    throw error;
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

async function generateChoice(
  { model, request, plan, endTokens, prediction, meter, inSharedTurn, onEvent }: Reply,
  { index, signal, sampling }: { index: number; signal: AbortSignal; sampling: Sampling },
): Promise<void> {
  const { prompt, topLogprobs, priority } = request;
  const room = model.contextLength - prompt.ids.length;
  // The reader and the matcher are made on first use, so that a choice in the queue holds little memory.
  const reader = lazy(() => new ReplyReader(model, plan.format, request.stop));
  const { constrain } = plan;
  const matcher = constrain && lazy(() => constrain(endTokens));

  let isFirst = true;
  let stopped = false;
  function send(more: Pick<Piece, "logprobs" | "finishReason"> = {}): void {
    signal.throwIfAborted();
    const piece = reader().takePiece();
    const hasNews = piece.content || piece.reasoning || piece.calls.length > 0 || more.logprobs?.length;
    if (hasNews || isFirst || more.finishReason) onEvent?.({ ...piece, ...more, choice: index });
    isFirst = false;
  }
  function onBatch(batch: TokenBatch): boolean {
    const logprobs: ChatLogprobs["content"] = [];
    let tokenCount = 0;
    for (const token of batch.tokens) {
      const own = batch.logprobs?.[tokenCount];
      tokenCount++;
      const isEnd = endTokens.has(token);
      if (!isEnd) reader().push(token);
      if (!isEnd && own) logprobs.push(describeToken(model.tokenizer, token, own));
      stopped = isEnd || reader().isOver;
      if (stopped) break;
    }
    meter.count(index, batch, tokenCount);
    send(batch.logprobs && { logprobs });
    return stopped;
  }

  const generation: GenerationRequest = {
    prompt: prompt.ids,
    maxTokens: Math.min(request.maxTokens ?? room, room),
    endTokens,
    sampling,
    topLogprobs,
    constraint: matcher && { allowed: () => matcher().allowed(), accept: (token) => matcher().accept(token) },
    prediction,
    priority,
    signal,
    onBatch,
  };
  await inSharedTurn((generator) => generator.generate(generation), signal);
  const isWhole = reader().end(stopped);
  send();
  send({ finishReason: !isWhole ? "length" : reader().callCount > 0 ? "tool_calls" : "stop" });
}

/** Encodes about as much of the prediction as a context holds. Its tokens are only guesses, so control tokens in it do no harm. */
function encodePrediction(
  { tokenizer, contextLength, vocabularySize }: ChatModel,
  { prediction }: Generation,
) {
  if (!prediction) return undefined;
  return tokenizer.encode(prediction, { limit: contextLength }).filter((id) => id < vocabularySize);
}

function lazy<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}

function chooseEndTokens(model: ChatModel, request: Generation, plan: ReplyPlan): Set<number> {
  const { controls, eosId, generationConfig } = model;
  const { rules } = request;
  const [plain, withTools] = rules ? endsOfTurn(model, chooseTemplate(model, rules)) : [[], []];
  const turnEnds = rules?.tools.length && rules.toolChoice !== "none" ? withTools : plain;
  const modelEnds = request.ignoreEos
    ? []
    : [...generationConfig.endTokens, eosId, ...turnEnds, plan.endToken];
  // A control token may never reach the content, so a stop string that spells one is matched by its id.
  const stops = request.stop.map((stop) => controls.idOf(stop));
  return new Set([...modelEnds, ...stops].filter((id) => id !== undefined));
}

function describeToken(
  tokenizer: Tokenizer,
  token: number,
  { logprob, top }: TokenLogprobs,
): ChatLogprobs["content"][number] {
  const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  const describe = (entry: TokenLogprobs["top"][number]): TokenLogprob => {
    const bytes = tokenizer.bytesOf(entry.token);
    return { token: utf8.decode(bytes), logprob: Math.max(entry.logprob, LEAST_LOGPROB), bytes: [...bytes] };
  };
  return { ...describe({ token, logprob }), top_logprobs: top.map(describe) };
}
