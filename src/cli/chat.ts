/** `shaderlm chat`: each line of input is a message. Only replies go to the standard output. */
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { parseArgs } from "node:util";
import type { Engine } from "../engine/types.ts";
import { ShaderLMError } from "../error.ts";
import type { ChatCompletionRequest, ImagePart } from "../openai/completion-types.ts";
import { MODEL_FLAGS, MODEL_USAGE, modelLoader, usageError, wholeNumber } from "./arguments.ts";
import { attachFile, attachTyped, withinImageLimits } from "./attachments.ts";
import { type Output, printable, progressBar } from "./terminal.ts";

const USAGE = `Usage: shaderlm chat <model> [options]

Each line is a message. Ctrl+C stops a reply, and Ctrl+D leaves.
"/image FILE" attaches a picture to the next message.

  --image FILE           a picture for the first message; may be repeated
  --system TEXT          the system prompt
  --max-tokens N         the longest reply
  --temperature X        0 is greedy (default: the model's own)
${MODEL_USAGE}`;

/** A full chat drops to half the context, so that later turns reuse the prefix cache. */
const TRUNCATION = { type: "retention_ratio", retention_ratio: 0.5 } as const;

const IMAGE_COMMAND = /^\/image(\s+|$)/;

export interface Streams {
  stdin: Readable & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
  /** Shows or hides the image encoder's progress bar. Its download goes on after a reply is stopped. */
  showProgress?(isShown: boolean): void;
}

export async function runChat(args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...MODEL_FLAGS,
      system: text,
      "max-tokens": text,
      temperature: text,
      image: { ...text, multiple: true },
    },
  });
  if (values.help) return console.log(USAGE);
  const { system, temperature } = values;
  if (temperature !== undefined && !/^([01]?\.\d+|[012](\.0*)?)$/.test(temperature))
    throw usageError(`--temperature takes a number from 0 to 2, not "${temperature}".`);
  const request: ChatCompletionRequest = {
    messages: system === undefined ? [] : [{ role: "system", content: system }],
    max_tokens: wholeNumber("max-tokens", values["max-tokens"]),
    temperature: temperature === undefined ? undefined : Number(temperature),
  };
  const { stdin, stdout, stderr } = process;
  const bar = progressBar(stderr);
  const load = modelLoader(positionals, values, bar);
  // A bad picture is reported before a long download.
  const images = await Promise.all((values.image ?? []).map((location) => attachFile(location)));
  const engine = await load();
  try {
    await converse(engine, request, { stdin, stdout, stderr, showProgress: bar.setShown }, images);
  } finally {
    await engine.dispose();
  }
}

/** Continues the conversation from `start.messages` until the input ends. `firstImages` go with the first message. */
export async function converse(
  engine: Engine,
  start: ChatCompletionRequest,
  streams: Streams,
  firstImages: ImagePart[] = [],
): Promise<void> {
  if (firstImages.length > 0) requireImages(engine);
  const { stdin, stdout, stderr } = streams;
  const isPerson = stdin.isTTY === true;
  const lines = createInterface({ input: stdin, output: isPerson ? stderr : undefined, crlfDelay: Infinity });
  let { messages } = start;
  let attached = firstImages;
  let reply: AbortController | undefined;
  let isOpen = true;
  lines.on("SIGINT", () => (reply ? reply.abort() : lines.close()));
  lines.on("close", () => {
    isOpen = false;
  });

  async function attach(typed: string, signal: AbortSignal): Promise<void> {
    requireImages(engine);
    attached = [...attached, ...(await attachTyped(typed, signal))];
    if (isPerson) stderr.write(`Images for your next message: ${attached.length}.\n`);
  }

  async function ask(text: string, signal: AbortSignal): Promise<void> {
    const images = attached;
    attached = [];
    const content = images.length > 0 ? [...images, { type: "text" as const, text }] : text;
    const asked = withinImageLimits([...messages, { role: "user", content }]);
    let said = "";
    try {
      said = await answer(engine, { ...start, messages: asked }, signal, streams);
    } finally {
      // A question that got no answer is left out: a template may refuse an empty answer in every later turn.
      if (said) messages = [...asked, { role: "assistant", content: said }];
      else if (isPerson && images.length > 0) stderr.write("That message is left out, with its images.\n");
    }
  }

  lines.prompt();
  try {
    for await (const line of lines) {
      // Trimming also drops a byte order mark.
      const text = line.trim();
      reply = new AbortController();
      try {
        if (IMAGE_COMMAND.test(text)) await attach(text.replace(IMAGE_COMMAND, ""), reply.signal);
        else if (text) await ask(text, reply.signal);
      } catch (error) {
        if (reply.signal.aborted) stderr.write("\n");
        else if (isPerson && error instanceof ShaderLMError) stderr.write(`${printable(error.message)}\n`);
        else throw error;
      }
      reply = undefined;
      if (isOpen) lines.prompt();
    }
  } finally {
    lines.close();
  }
  if (isPerson) stdout.write("\n");
  else if (attached.length > 0) throw usageError("The input ended with no message to go with the image.");
}

function requireImages({ info }: Engine): void {
  if (info.capabilities.includes("images")) return;
  const message = "This model takes no images. One that does is HuggingFaceTB/SmolVLM-256M-Instruct.";
  throw new ShaderLMError("invalid-request", message);
}

/** Prints a reply and returns its content, which is partial if the reply was stopped. */
async function answer(
  engine: Engine,
  request: ChatCompletionRequest,
  signal: AbortSignal,
  { stdout, stderr, showProgress }: Streams,
): Promise<string> {
  let content = "";
  let isReasoning = false;
  showProgress?.(true);
  try {
    const sampling = engine.info.recommendedSampling?.default;
    const temperature = request.temperature ?? sampling?.temperature;
    const stream = await engine.chat.completions.create(
      { ...sampling, ...request, temperature, stream: true, truncation: TRUNCATION },
      { signal },
    );
    for await (const { choices } of stream) {
      showProgress?.(false);
      const { content: text, reasoning_content: reasoning } = choices[0]?.delta ?? {};
      if (reasoning) {
        stderr.write(stderr.isTTY ? `\x1b[2m${printable(reasoning)}\x1b[22m` : printable(reasoning));
        isReasoning = true;
      }
      if (!text) continue;
      if (isReasoning) stderr.write("\n\n");
      isReasoning = false;
      content += text;
      stdout.write(printable(text));
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    showProgress?.(false);
  }
  stdout.write("\n");
  return content;
}
