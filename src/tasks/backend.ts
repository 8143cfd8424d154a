/** The backend that does the work, in whichever thread holds the model. */
import { ShaderLMError } from "../error.ts";
import type { Backend, Calls } from "../protocol/backend.ts";
import type { ModelInfo } from "../runtime/info.ts";
import type { ModelText } from "../text/load.ts";
import { decode } from "../text/stream-decoder.ts";
import type { Handlers } from "./task.ts";

const GENERATES = "generate text. Load a chat model, such as HuggingFaceTB/SmolLM2-135M-Instruct,";

/** For each call that a task may lack: what it does, and a model that has it. */
const REMEDIES: Partial<Record<keyof Calls, string>> = {
  encodePrompt: GENERATES,
  logits: GENERATES,
  profile: GENERATES,
  embed: "give embeddings. Load an embedding model, such as sentence-transformers/all-MiniLM-L6-v2,",
  rerank: "rerank. Load a reranker, such as cross-encoder/ms-marco-MiniLM-L6-v2,",
  classify:
    "classify. Load a classifier, such as distilbert/distilbert-base-uncased-finetuned-sst-2-english,",
  transcribe: "transcribe. Load a speech model, such as openai/whisper-base,",
};

export function backendOf(
  model: { description: string; info(): ModelInfo; dispose(): void },
  { tokenizer }: ModelText,
  taskHandlers: Handlers,
): Backend {
  const handlers: Handlers = {
    tokenize: async (text) => tokenizer.encode(text),
    detokenize: async (ids) => decode(tokenizer, ids),
    ...taskHandlers,
  };
  return {
    get info() {
      return model.info();
    },
    async call(name, input, context) {
      const handler = handlers[name];
      if (handler) return handler(input, context);
      const message = `This is ${model.description}. It does not ${REMEDIES[name]} in a second engine.`;
      throw new ShaderLMError("invalid-request", message);
    },
    dispose: async () => model.dispose(),
  };
}
