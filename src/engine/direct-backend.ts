/** The backend that does the work, in whichever thread holds the model. Calls that need the GPU take turns. */
import { ShaderLMError } from "../error.ts";
import { decode } from "../text/stream-decoder.ts";
import type { Backend, CallContext, Calls, Prompt } from "./backend.ts";
import { generate, type LoadedModel } from "./generate.ts";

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
      const ids = encodePrompt(loaded, prompt);
      checkLength(ids.length, model.info.contextLength, { replyTokens: 1 });
      return ids;
    },
    generate: (request, context) => inTurn(context.signal, () => generate(loaded, request, context)),
    logits: async (ids, { signal }) => {
      checkLength(ids.length, model.info.contextLength, { replyTokens: 0 });
      return inTurn(signal, () => model.logits(ids, signal));
    },
    tokenize: async (text) => tokenizer.encode(text),
    detokenize: async (ids) => decode(tokenizer, ids),
  };
  return {
    info: model.info,
    call: (name, input, context) => handlers[name](input, context),
    dispose: async () => model.dispose(),
  };
}

function encodePrompt({ model, tokenizer, chatTemplate }: LoadedModel, prompt: Prompt): number[] {
  if (prompt.kind === "ids") return prompt.ids;
  const text = prompt.kind === "text" ? prompt.text : chatTemplate?.render(prompt.messages, prompt.variables);
  if (text === undefined) {
    const advice = "Use an instruction-tuned model, or completions.create with a raw prompt.";
    throw new ShaderLMError("template-failed", `This model has no chat template. ${advice}`);
  }
  // Encoding megabytes takes seconds, so a text that cannot fit is refused by its length alone.
  const fewestTokens = Math.ceil(text.length / tokenizer.longestTokenLength);
  if (fewestTokens > model.info.contextLength)
    throw overflow(`at least ${fewestTokens}`, model.info.contextLength);
  return prompt.kind === "text" ? tokenizer.encodeDocument(text) : tokenizer.encode(text);
}

function checkLength(
  tokenCount: number,
  contextLength: number,
  { replyTokens }: { replyTokens: number },
): void {
  if (tokenCount === 0) throw new ShaderLMError("invalid-request", "The prompt is empty: it needs a token.");
  if (tokenCount + replyTokens > contextLength) throw overflow(String(tokenCount), contextLength);
}

function overflow(tokenCount: string, contextLength: number): ShaderLMError {
  return new ShaderLMError(
    "context-overflow",
    `The prompt has ${tokenCount} tokens, and the context holds ${contextLength} for prompt and reply together. ` +
      "Shorten the prompt, or load the model with a larger contextLength.",
  );
}
