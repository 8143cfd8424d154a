/** The backend that does the work, in whichever thread holds the model. Calls that need the GPU take turns. */
import { ShaderLMError } from "../error.ts";
import type { Backend, CallContext, Calls } from "../protocol/backend.ts";
import { decode } from "../text/stream-decoder.ts";
import { generate, type LoadedModel } from "./chat/generate.ts";
import { checkLength, encodePrompt } from "./chat/prompt.ts";
import { planReply } from "./chat/reply-plan.ts";

type Handlers = {
  [Name in keyof Calls]: (
    input: Calls[Name]["input"],
    context: CallContext<Calls[Name]["event"]>,
  ) => Promise<Calls[Name]["output"]>;
};

/** The calls that an embedding model cannot answer. A generation starts with the first. */
const GENERATING: readonly (keyof Calls)[] = ["encodePrompt", "logits", "profile"];

export function directBackend(loaded: LoadedModel): Backend {
  const { model, tokenizer, embed } = loaded;

  let queue: Promise<unknown> = Promise.resolve();
  function inTurn<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const result = queue.then(() => {
      signal.throwIfAborted();
      return work();
    });
    queue = result.catch(() => {});
    return result;
  }

  const handlers: Handlers = {
    encodePrompt: async (prompt) => {
      const encoded = await encodePrompt(loaded, prompt);
      // Planned here only to fail early: a bad schema rejects the request itself, not its stream.
      if (prompt.kind === "chat") await planReply(loaded, prompt.rules, encoded.thinking);
      return encoded;
    },
    generate: (request, context) => inTurn(context.signal, () => generate(loaded, request, context)),
    embed: async (job, { signal }) => {
      if (embed) return inTurn(signal, () => embed(job, signal));
      const advice =
        "Load an embedding model, such as sentence-transformers/all-MiniLM-L6-v2, in a second engine.";
      throw new ShaderLMError(
        "invalid-request",
        `This model generates text, and gives no embeddings. ${advice}`,
      );
    },
    logits: async (ids, { signal }) => {
      checkLength(ids.length, model.info.contextLength, { replyTokens: 0 });
      return inTurn(signal, () => model.logits(ids, signal));
    },
    profile: (_, { signal }) => inTurn(signal, () => model.profile({ signal })),
    tokenize: async (text) => tokenizer.encode(text),
    detokenize: async (ids) => decode(tokenizer, ids),
  };
  return {
    get info() {
      return model.info;
    },
    call: async (name, input, context) => {
      if (!embed || !GENERATING.includes(name)) return handlers[name](input, context);
      throw new ShaderLMError(
        "invalid-request",
        "This is an embedding model: it has only embeddings.create.",
      );
    },
    dispose: async () => model.dispose(),
  };
}
