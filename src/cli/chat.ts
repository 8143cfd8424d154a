/** `shaderlm chat`: each line of input is a message. Only replies go to the standard output. */
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { parseArgs } from "node:util";
import type { Engine } from "../engine/types.ts";
import { ShaderLMError } from "../error.ts";
import type { ChatCompletionRequest } from "../openai/completion-types.ts";
import { MODEL_FLAGS, MODEL_USAGE, modelLoader, usageError, wholeNumber } from "./arguments.ts";
import { type Output, printable } from "./terminal.ts";

const USAGE = `Usage: shaderlm chat <model> [options]

Each line is a message. Ctrl+C stops a reply, and Ctrl+D leaves.

  --system TEXT          the system prompt
  --max-tokens N         the longest reply
  --temperature X        0 is greedy (default: the model's own)
${MODEL_USAGE}`;

/** A full chat drops to half the context, so that it is not read again on every turn. */
const TRUNCATION = { type: "retention_ratio", retention_ratio: 0.5 } as const;

export interface Streams {
  stdin: Readable & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
}

export async function runChat(args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { ...MODEL_FLAGS, system: text, "max-tokens": text, temperature: text },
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
  const engine = await modelLoader(positionals, values)();
  try {
    await converse(engine, request, process);
  } finally {
    await engine.dispose();
  }
}

/** Continues the conversation from `start.messages` until the input ends. */
export async function converse(
  engine: Engine,
  start: ChatCompletionRequest,
  streams: Streams,
): Promise<void> {
  const { stdin, stdout, stderr } = streams;
  const isPerson = stdin.isTTY === true;
  const lines = createInterface({ input: stdin, output: isPerson ? stderr : undefined, crlfDelay: Infinity });
  let { messages } = start;
  let reply: AbortController | undefined;
  let isOpen = true;
  lines.on("SIGINT", () => (reply ? reply.abort() : lines.close()));
  lines.on("close", () => {
    isOpen = false;
  });

  lines.prompt();
  try {
    for await (const line of lines) {
      // Trimming also drops a byte order mark.
      const content = line.trim();
      reply = new AbortController();
      try {
        const asked = [...messages, { role: "user" as const, content }];
        const said = content && (await answer(engine, { ...start, messages: asked }, reply.signal, streams));
        // A question that got no answer is left out: a template may refuse an empty answer in every later turn.
        if (said) messages = [...asked, { role: "assistant", content: said }];
      } catch (error) {
        if (!isPerson || !(error instanceof ShaderLMError)) throw error;
        stderr.write(`${printable(error.message)}\n`);
      }
      reply = undefined;
      if (isOpen) lines.prompt();
    }
  } finally {
    lines.close();
  }
  if (isPerson) stdout.write("\n");
}

/** Prints a reply and returns its content, which is partial if the reply was stopped. */
async function answer(
  engine: Engine,
  request: ChatCompletionRequest,
  signal: AbortSignal,
  { stdout, stderr }: Streams,
): Promise<string> {
  let content = "";
  let isReasoning = false;
  try {
    const sampling = engine.info.recommendedSampling?.default;
    const temperature = request.temperature ?? sampling?.temperature;
    const stream = await engine.chat.completions.create(
      { ...sampling, ...request, temperature, stream: true, truncation: TRUNCATION },
      { signal },
    );
    for await (const { choices } of stream) {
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
  }
  stdout.write("\n");
  return content;
}
