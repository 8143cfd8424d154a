/** One conversation about an image, on each engine: a question, its greedy reply, and a second question. */
import type { ChatMessage } from "shaderlm";
import { importShaderlm } from "./contender.ts";
import { importTransformers } from "./transformers.ts";

export type Detail = "low" | "high";

export interface Turn {
  firstTokenMs: number;
  promptTokens: number;
  cachedTokens: number;
  reply: string;
}

interface ImageChat {
  description: string;
  converse(dataUrl: string, detail: Detail): Promise<[Turn, Turn]>;
}

/** checkpoints/image_baseline.py has the same. */
const [QUESTION, FOLLOW_UP] = ["Describe this image.", "What colour is the sky?"];
const REPLY_TOKENS = 8;

const followedUp = <Message>(question: Message, { reply }: Turn) => [
  question,
  // The template puts the space back.
  { role: "assistant" as const, content: reply.trimStart() },
  { role: "user" as const, content: FOLLOW_UP },
];

export async function loadShaderlm(folder: string, options: object): Promise<ImageChat> {
  const { createEngine } = await importShaderlm();
  const engine = await createEngine(folder, { cache: false, vision: true, ...options });

  async function ask(messages: ChatMessage[]): Promise<Turn> {
    const turn = { firstTokenMs: NaN, promptTokens: NaN, cachedTokens: NaN, reply: "" };
    const startMs = performance.now();
    const stream = await engine.chat.completions.create({
      messages,
      temperature: 0,
      max_tokens: REPLY_TOKENS,
      stream: true,
      stream_options: { include_usage: true },
    });
    for await (const { choices, usage } of stream) {
      if (!turn.reply) turn.firstTokenMs = performance.now() - startMs;
      turn.reply += choices[0]?.delta.content ?? "";
      if (usage)
        [turn.promptTokens, turn.cachedTokens] = [
          usage.prompt_tokens,
          usage.prompt_tokens_details.cached_tokens,
        ];
    }
    if (!turn.reply) throw new Error("The reply has no text.");
    return turn;
  }

  return {
    description: `${engine.info.weightFormat} weights, ${engine.info.kernelTier} kernels`,
    async converse(url, detail) {
      const content = [
        { type: "image_url", image_url: { url, detail } },
        { type: "text", text: QUESTION },
      ] as const;
      const question = { role: "user" as const, content };
      const first = await ask([question]);
      return [first, await ask(followedUp(question, first))];
    },
  };
}

interface Ids {
  dims: [number, number];
  tolist(): bigint[][];
}

interface Cache {
  dispose(): Promise<void>;
}

interface VisionModule {
  env: { version: string };
  RawImage: { fromBlob(file: Blob): Promise<object> };
  ones(shape: number[]): object;
  Tensor: new (type: "int64", data: bigint[], shape: number[]) => Ids;
  AutoProcessor: {
    from_pretrained(path: string): Promise<{
      (text: string, images: object[], options: object): Promise<{ input_ids: Ids }>;
      tokenizer: { encode(text: string, options: object): number[]; decode(ids: bigint[]): string };
    }>;
  };
  AutoModelForVision2Seq: {
    from_pretrained(
      path: string,
      options: object,
    ): Promise<{ generate(request: object): Promise<{ sequences: Ids; past_key_values: Cache }> }>;
  };
}

/** For SmolVLM, from checkpoints/make_image_onnx.py. The follow-up is given the first turn's KV cache and tokens. */
export async function loadTransformers(folder: string, options: object): Promise<ImageChat> {
  const library = (await importTransformers()) as unknown as VisionModule;
  const settings = { device: "webgpu", dtype: "fp16", ...options };
  const processor = await library.AutoProcessor.from_pretrained(folder.slice(0, -1));
  const model = await library.AutoModelForVision2Seq.from_pretrained(folder.slice(0, -1), settings);

  async function ask(inputs: { input_ids: Ids }, startMs: number, cachedTokens: number) {
    // The streamer gets the prompt first.
    const timesMs: number[] = [];
    const streamer = { put: () => timesMs.push(performance.now() - startMs), end() {} };
    const request = {
      max_new_tokens: REPLY_TOKENS,
      do_sample: false,
      return_dict_in_generate: true,
      streamer,
    };
    const { sequences, past_key_values } = await model.generate({ ...inputs, ...request });
    const [[ids = []], [, promptTokens]] = [sequences.tolist(), inputs.input_ids.dims];
    const reply = processor.tokenizer.decode(ids.slice(promptTokens));
    return {
      turn: { firstTokenMs: timesMs[1] ?? NaN, promptTokens, cachedTokens, reply },
      ids,
      past_key_values,
    };
  }

  return {
    description: `version ${library.env.version}, ${JSON.stringify(settings)}`,
    async converse(url, detail) {
      const file = await (await fetch(url)).blob();
      let startMs = performance.now();
      const prompt = `<|im_start|>User:<image>${QUESTION}<end_of_utterance>\nAssistant:`;
      const image = await library.RawImage.fromBlob(file);
      const first = await ask(
        await processor(prompt, [image], { do_image_splitting: detail !== "low" }),
        startMs,
        0,
      );

      startMs = performance.now();
      const more = `<end_of_utterance>\nUser: ${FOLLOW_UP}<end_of_utterance>\nAssistant:`;
      const ids = [
        ...first.ids,
        ...processor.tokenizer.encode(more, { add_special_tokens: false }).map(BigInt),
      ];
      const inputs = {
        input_ids: new library.Tensor("int64", ids, [1, ids.length]),
        attention_mask: library.ones([1, ids.length]),
        past_key_values: first.past_key_values,
      };
      const second = await ask(inputs, startMs, first.ids.length - 1);
      await second.past_key_values.dispose();
      return [first.turn, second.turn];
    },
  };
}
