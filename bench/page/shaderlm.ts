/** shaderlm as a visitor gets it: the built library, in its worker, streaming text. */
import type { Completion, Usage } from "shaderlm";
import { tokenText } from "../vocabulary.ts";
import { type Contender, importShaderlm, type ModelSettings, type TokenLogprobs } from "./contender.ts";

const MESSAGE_TOKENS = 50;

/** Undoes whatever the model's generation_config.json asks for. */
const GREEDY = { temperature: 0, top_k: 0, top_p: 1, repetition_penalty: 1 };

export async function loadShaderlm(settings: ModelSettings): Promise<Contender> {
  const { source, hubUrl, contextLength, engineOptions } = settings;
  const { createEngine } = await importShaderlm();
  const engine = await createEngine(source, { hubUrl, contextLength, cache: false, ...engineOptions });

  return {
    get info() {
      return { ...engine.info };
    },
    logits: (ids) => engine.logits(ids),
    async generate({ prompt, newTokens, sampling, schema, asChat, logprobs }, { onChunk, signal } = {}) {
      const settings = {
        max_tokens: newTokens,
        stream: true as const,
        stream_options: { include_usage: true },
        ...GREEDY,
        ...sampling,
      };
      const stream = await (schema || asChat
        ? engine.chat.completions.create(
            {
              messages: messagesOf(prompt),
              ...(schema
                ? { response_format: { type: "json_schema", json_schema: { name: "reply", schema } } }
                : { ignore_eos: true }),
              ...settings,
            },
            { signal },
          )
        : engine.completions.create({ prompt, ignore_eos: true, logprobs, ...settings }, { signal }));
      let text = "";
      let usage: Usage | undefined;
      const entries: TokenLogprobs[] = [];
      for await (const chunk of stream) {
        usage = chunk.usage ?? usage;
        const [choice] = chunk.choices;
        if (!choice) continue;
        onChunk?.();
        text += "text" in choice ? choice.text : (choice.delta.content ?? "");
        if ("text" in choice && choice.logprobs) entries.push(...entriesOf(choice.logprobs));
      }
      if (!usage) throw new Error("shaderlm gave no token counts.");
      return {
        promptTokens: usage.prompt_tokens,
        cachedTokens: usage.prompt_tokens_details.cached_tokens,
        newTokens: usage.completion_tokens,
        text,
        logprobs: entries,
      };
    },
    async timeReply(request) {
      const settings = { ...GREEDY, stream: true as const, stream_options: { include_usage: true } };
      const startMs = performance.now();
      const stream = await ("messages" in request
        ? engine.chat.completions.create({ ...request, ...settings })
        : engine.completions.create({ ...request, ...settings }));
      const reply = { text: "", tokens: 0, acceptedTokens: 0 };
      for await (const { choices, usage } of stream) {
        for (const choice of choices)
          reply.text += "text" in choice ? choice.text : (choice.delta.content ?? "");
        reply.tokens += usage?.completion_tokens ?? 0;
        reply.acceptedTokens += usage?.completion_tokens_details?.accepted_prediction_tokens ?? 0;
      }
      return { ...reply, elapsedMs: performance.now() - startMs };
    },
    unload: () => engine.dispose(),
    async chat({ messages, maxTokens }) {
      const reply = await engine.chat.completions.create({ messages, max_tokens: maxTokens, ...GREEDY });
      return reply.choices[0]?.message.content ?? "";
    },
  };
}

function entriesOf(logprobs: NonNullable<Completion["choices"][number]["logprobs"]>): TokenLogprobs[] {
  return logprobs.tokens.map((token, index) => ({
    token,
    logprob: logprobs.token_logprobs[index] ?? Number.NaN,
    top: logprobs.top_logprobs[index] ?? {},
  }));
}

/** As many tokens as the prompt: the random checkpoints' template puts one between each two messages. */
function messagesOf(prompt: number[]): { role: "user"; content: string }[] {
  const text = prompt.map((id, index) =>
    index % MESSAGE_TOKENS === MESSAGE_TOKENS - 1 ? "\n" : tokenText(id),
  );
  return text
    .join("")
    .split("\n")
    .map((content) => ({ role: "user", content }));
}
