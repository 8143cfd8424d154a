/** The backend that does the work, in whichever thread holds the model. Calls that need the GPU take turns. */
import { decode } from "../text/stream-decoder.ts";
import type { Backend, CallContext, Calls } from "./backend.ts";
import { generate, type LoadedModel } from "./generate.ts";
import { checkLength, encodePrompt } from "./prompt.ts";
import { planReply } from "./reply-plan.ts";

type Handlers = {
  [Name in keyof Calls]: (
    input: Calls[Name]["input"],
    context: CallContext<Calls[Name]["event"]>,
  ) => Promise<Calls[Name]["output"]>;
};

export function directBackend(loaded: LoadedModel): Backend {
  const { model, tokenizer } = loaded;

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
    call: (name, input, context) => handlers[name](input, context),
    dispose: async () => model.dispose(),
  };
}
