/**
 * `npm run bench:limits -- FOLDER`: the time and memory of each refusal, and how time grows below the limits, with
 * the tokenizer in a folder. It needs no GPU. Each case runs in a new process, whose peak memory is then its own.
 */
import { execFileSync } from "node:child_process";
import { engineOver } from "../src/engine/engine.ts";
import type { ModelInfo } from "../src/runtime/info.ts";
import { openFolderSource } from "../src/sources/folder-source.ts";
import { textFilesOf } from "../src/sources/text-files.ts";
import { backendOf } from "../src/tasks/backend.ts";
import { loadGenerationConfig } from "../src/tasks/chat/generation-config.ts";
import { chatHandlers } from "../src/tasks/chat/task.ts";
import type { Handlers } from "../src/tasks/task.ts";
import { documentEncoder } from "../src/text/documents.ts";
import { loadText } from "../src/text/load.ts";
import { GROWING, REFUSALS, type Refusal } from "./limits-cases.ts";
import { markdownTable } from "./report.ts";

/** A chat template that shows the tools, and asks for calls in Hermes' syntax. */
const TEMPLATE = `{% if tools %}{{ tools | tojson }}<tool_call>{"name": …}</tool_call>{% endif %}
{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>{% endfor %}`;
const ROOMY_CONTEXT = 2 ** 22;
const VOCABULARY_SIZE = 2 ** 18;

const [folder, caseName, scale] = process.argv.slice(2);
if (!folder) throw new Error("Name a folder with a tokenizer.json.");

async function measure(path: string, { prepare, contextLength = 4096, template = TEMPLATE }: Refusal) {
  const own = textFilesOf(await openFolderSource(path));
  const readText = async (name: string) => (name === "chat_template.jinja" ? template : own.readText(name));
  const files = { ...own, readText };
  const text = await loadText(files);
  const sizes = { contextLength, vocabularySize: VOCABULARY_SIZE };
  const model = { ...text, ...sizes, generationConfig: await loadGenerationConfig(files) };
  const encoder = documentEncoder(text.tokenizer, {
    ...sizes,
    maxTokens: 512,
    keepsEnd: false,
    lowerCase: false,
  });
  // Each request ends where the GPU would begin.
  const accept = (_encoded: unknown) => Promise.reject({ code: "accepted" });
  const handlers: Handlers = {
    ...chatHandlers(model, { inTurn: accept, inSharedTurn: accept }, () => accept("images")),
    embed: ({ inputs }) => accept(inputs.map((input) => encoder.text(input as string))),
    rerank: ({ query, documents }) => accept(documents.map((document) => encoder.pair(query, document))),
  };
  const info = { ...sizes, capabilities: ["embeddings"] } as ModelInfo;
  const facts = { description: "a benchmark", info: () => info, dispose() {} };
  const call = prepare(await engineOver(backendOf(facts, text, handlers), { modelName: "", onWarning() {} }));

  globalThis.gc?.();
  const [startBytes, startCpu, startMs] = [process.memoryUsage.rss(), process.cpuUsage(), performance.now()];
  const outcome = await call().then(
    () => "accepted",
    (error) => error.code ?? String(error),
  );
  const { user, system } = process.cpuUsage(startCpu);
  const peakBytes = process.resourceUsage().maxRSS * 1024;
  const megabytes = [peakBytes - startBytes, peakBytes].map((bytes) => Math.max(bytes, 0) / 1e6);
  return { outcome, ms: performance.now() - startMs, cpuMs: (user + system) / 1000, megabytes };
}

function inNewProcess(...args: string[]): Awaited<ReturnType<typeof measure>> {
  const script = process.argv[1] as string;
  return JSON.parse(execFileSync(process.execPath, ["--expose-gc", script, ...args], { encoding: "utf8" }));
}

if (caseName) {
  const prepare = GROWING[caseName]?.(Number(scale));
  const chosen = prepare ? { prepare, contextLength: ROOMY_CONTEXT } : (REFUSALS[caseName] as Refusal);
  console.log(JSON.stringify(await measure(folder, chosen)));
} else {
  const refusals = Object.keys(REFUSALS).map((name) => {
    const { outcome, ms, cpuMs, megabytes } = inNewProcess(folder, name);
    return [name, outcome, ...[ms, cpuMs, ...megabytes].map((figure) => figure.toFixed(0))];
  });
  console.log(
    markdownTable(
      ["Input", "Outcome", "ms", "CPU ms", "MB added", "MB with Node and the tokenizer"],
      refusals,
    ),
  );
  const growth = Object.keys(GROWING).map((name) => {
    const [small, large] = [inNewProcess(folder, name, "1"), inNewProcess(folder, name, "10")];
    return [
      name,
      large.outcome,
      small.cpuMs.toFixed(0),
      large.cpuMs.toFixed(0),
      (large.cpuMs / small.cpuMs).toFixed(1),
    ];
  });
  console.log(`\n${markdownTable(["Input", "Outcome", "CPU ms", "At ten times the size", "Ratio"], growth)}`);
}
