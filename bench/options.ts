/** The command line of `npm run bench`, which `bench:profile` and `bench:kernels` take too. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { BENCH_FOLDER, flag, text } from "./command-line.ts";
import { ENGINE_NAMES } from "./engines.ts";
import { MEASURE_NAMES, USUAL_MEASURES } from "./measures.ts";
import shapes from "./shapes.json";
import { SPECULATION_NAMES } from "./speculation.ts";

export type ShapeName = keyof typeof shapes;
export type Options = ReturnType<typeof readOptions>;

const SHAPE_NAMES = Object.keys(shapes) as ShapeName[];
const SHAPE_GROUPS: Record<string, ShapeName[]> = {
  small: ["qwen3-0.6b", "llama-3.2-1b", "gemma-3-1b", "granite-1b-a400m"],
  recent: ["gemma-4-e2b", "qwen3.5-0.8b", "lfm2-1.2b"],
  large: ["qwen3-8b", "qwen3-30b-a3b", "gpt-oss-20b"],
  tiny: SHAPE_NAMES.filter((name) => name.startsWith("tiny-")),
};

export const USAGE = `Usage: npm run bench -- [options]

  --shapes LIST          small (default), recent, large, tiny, or names from bench/shapes.json
  --model ID_OR_FOLDER   a real model in place of the shapes, for shaderlm alone
  --chat FILE            with --model: print its greedy replies to the conversations in FILE
  --engines LIST         ${ENGINE_NAMES.join(", ")} (default: all)
  --measures LIST        accuracy, ${MEASURE_NAMES.join(", ")} (default: all but 16k)
                         and, only if named, those of speculation: ${SPECULATION_NAMES.join(", ")}
  --quantization NAME    shaderlm's weights: q4 (default), q8, none (default with --chat) or auto
  --q4-k-m               shaderlm, wllama and llama.cpp read one Q4_K_M GGUF file
  --adapter FOLDER       shaderlm merges this LoRA into the --model; with shapes, say random
  --kernels NAME         shaderlm's kernels: auto (default) or portable
  --engine-options JSON  more options for the call that loads the model
  --unsafe               start Chromium with --enable-unsafe-webgpu
  --software             use a software GPU, to try the benchmark itself
  --runs N               runs of each measure (default: 3)
  --time-limit SECONDS   for one engine on one model (default: 300)
  --prepare-only         make the checkpoints and stop
  --python PATH          default: python3
  --work FOLDER          where checkpoints are kept (default: ~/.cache/shaderlm-bench)
  --peers FOLDER         holds the peers' node_modules (default: bench/peers)
  --output FILE          the results (default: results.json in the work folder)`;

export function readOptions(args: string[]) {
  const measureNames = ["accuracy" as const, ...MEASURE_NAMES, ...SPECULATION_NAMES];
  const { values } = parseArgs({
    args,
    options: {
      shapes: text("small"),
      model: { type: "string" },
      chat: { type: "string" },
      adapter: { type: "string" },
      engines: text(ENGINE_NAMES.join()),
      measures: { type: "string" },
      quantization: { type: "string" },
      kernels: text("auto"),
      "engine-options": text("{}"),
      "q4-k-m": flag,
      unsafe: flag,
      software: flag,
      runs: text("3"),
      "time-limit": text("300"),
      "prepare-only": flag,
      python: text("python3"),
      work: text(join(homedir(), ".cache", "shaderlm-bench")),
      peers: text(join(BENCH_FOLDER, "peers")),
      output: { type: "string" },
      help: flag,
    },
  });
  if (values.chat && !values.model) throw new Error("--chat needs --model.");
  const shapeNames = split(values.shapes).flatMap((name) => SHAPE_GROUPS[name] ?? name);
  const measures = split(values.measures ?? (values.chat ? "" : ["accuracy", ...USUAL_MEASURES].join()));
  return {
    help: values.help,
    shapes: shapeNames.map((name) => oneOf("--shapes", name, SHAPE_NAMES)),
    model: values.model,
    chat: values.chat,
    adapter: values.model ? values.adapter : values.adapter && oneOf("--adapter", values.adapter, ["random"]),
    engines: split(values.engines).map((name) => oneOf("--engines", name, ENGINE_NAMES)),
    measures: measures.map((name) => oneOf("--measures", name, measureNames)),
    quantization: oneOf("--quantization", values.quantization ?? (values.chat ? "none" : "q4"), [
      "q4",
      "q8",
      "none",
      "auto",
    ]),
    kernels: oneOf("--kernels", values.kernels, ["auto", "portable"]),
    engineOptions: JSON.parse(values["engine-options"]) as Record<string, unknown>,
    q4km: values["q4-k-m"],
    unsafe: values.unsafe,
    software: values.software,
    runs: count("--runs", values.runs),
    timeLimitSeconds: count("--time-limit", values["time-limit"]),
    prepareOnly: values["prepare-only"],
    python: values.python,
    work: resolve(values.work),
    peers: resolve(values.peers, "node_modules"),
    output: resolve(values.output ?? join(values.work, "results.json")),
  };
}

function split(list: string): string[] {
  return list.split(/[\s,]+/).filter(Boolean);
}

function oneOf<const Name extends string>(option: string, value: string, names: Name[]): Name {
  const name = names.find((name) => name === value.toLowerCase());
  if (name) return name;
  throw new Error(`${option} takes ${names.join(", ")}, not "${value}".`);
}

function count(option: string, value: string): number {
  if (/^[1-9]\d*$/.test(value)) return Number(value);
  throw new Error(`${option} takes a positive whole number, not "${value}".`);
}
