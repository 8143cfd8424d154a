/** shaderlm as a visitor gets it: the built library, in its worker, streaming text. */
import type { Usage } from "shaderlm";
import { tokenText } from "../vocabulary.ts";
import { type Contender, importEngine, type ModelSettings } from "./contender.ts";

const MESSAGE_TOKENS = 50;

/** Undoes whatever the model's generation_config.json asks for. */
const GREEDY = { temperature: 0, top_k: 0, top_p: 1, repetition_penalty: 1 };

export async function loadShaderlm(settings: ModelSettings): Promise<Contender> {
  const { source, hubUrl, contextLength, engineOptions } = settings;
  const { createEngine } = await importEngine<typeof import("shaderlm")>("/library/index.js");
  const engine = await createEngine(source, { hubUrl, contextLength, cache: false, ...engineOptions });

  return {
    get info() {
      return { ...engine.info };
    },
    logits: (ids) => engine.logits(ids),
    async generate({ prompt, newTokens, sampling, schema, asChat }) {
      const settings = {
        max_tokens: newTokens,
        stream: true as const,
        stream_options: { include_usage: true },
        ...GREEDY,
        ...sampling,
      };
      const stream = await (schema || asChat
        ? engine.chat.completions.create({
            messages: messagesOf(prompt),
            ...(schema
              ? { response_format: { type: "json_schema", json_schema: { name: "reply", schema } } }
              : { ignore_eos: true }),
            ...settings,
          })
        : engine.completions.create({ prompt, ignore_eos: true, ...settings }));
      let text = "";
      let usage: Usage | undefined;
      for await (const chunk of stream) {
        const [choice] = chunk.choices;
        if (choice) text += "text" in choice ? choice.text : (choice.delta.content ?? "");
        usage = chunk.usage ?? usage;
      }
      if (!usage) throw new Error("shaderlm gave no token counts.");
      return {
        promptTokens: usage.prompt_tokens,
        cachedTokens: usage.prompt_tokens_details.cached_tokens,
        newTokens: usage.completion_tokens,
        text,
      };
    },
    async chat({ messages, maxTokens }) {
      const reply = await engine.chat.completions.create({ messages, max_tokens: maxTokens, ...GREEDY });
      return reply.choices[0]?.message.content ?? "";
    },
  };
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
