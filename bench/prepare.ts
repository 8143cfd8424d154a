/** Runs the scripts under checkpoints/, several at once, and keeps what they make in the work folder. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { BENCH_FOLDER } from "./command-line.ts";
import type { EngineName } from "./engines.ts";
import type { Options, ShapeName } from "./options.ts";
import shapes from "./shapes.json";

const FORMATS = {
  shaderlm: "checkpoint",
  wllama: "gguf",
  "transformers.js": "onnx",
  "llama.cpp": "gguf",
} as const;

/** The folder that an engine reads within a shape's, made by `make_<format>.py`. */
export const formatFor = (engine: EngineName, { q4km }: Options) =>
  q4km && engine !== "transformers.js" ? "q4_k_m" : FORMATS[engine];

interface Pairing {
  shape: ShapeName;
  engine: EngineName;
}

const SCRIPTS = join(BENCH_FOLDER, "checkpoints");
const FAMILIES = { gguf: ["qwen3", "llama", "granitemoe"], onnx: ["qwen3", "llama"] };

/** The peers' copies are single files, which a page cannot hold past 2 GB. */
export function canRun({ shape, engine }: Pairing, options: Options): boolean {
  const format = formatFor(engine, options);
  if (format === "checkpoint") return true;
  const fits = engine === "llama.cpp" || engine === "shaderlm" || shape !== "qwen3-8b";
  return fits && FAMILIES[format === "onnx" ? "onnx" : "gguf"].includes(shapes[shape].model_type);
}

/** Makes every pairing's files, and gives the reason for each that failed. */
export async function prepare(pairings: Pairing[], options: Options): Promise<Map<Pairing, string>> {
  const failures = new Map<Pairing, string>();
  // One iterator, from which every worker takes its next shape.
  const waiting = new Set(pairings.map(({ shape }) => shape)).values();
  async function takeShapes() {
    for (const shape of waiting) {
      const checkpoint = make(shape, "checkpoint", options).then(async () => {
        if (options.adapter) await make(shape, "adapter", options);
      });
      const ofShape = pairings.filter((pairing) => pairing.shape === shape);
      // Engines that read the same format share one job.
      const jobs = [...new Set(ofShape.map(({ engine }) => formatFor(engine, options)))].map((format) =>
        checkpoint
          .then(() => make(shape, format, options))
          .catch((error: Error) => {
            for (const pairing of ofShape) {
              if (formatFor(pairing.engine, options) === format)
                failures.set(pairing, error.message.slice(-2000));
            }
          }),
      );
      await Promise.all(jobs);
    }
  }
  await Promise.all(Array.from({ length: Math.ceil(availableParallelism() / 2) }, takeShapes));
  return failures;
}

async function make(shape: ShapeName, format: string, { work, python }: Options): Promise<void> {
  const folder = join(work, shape, format);
  const stamp = join(folder, `made-${recipeHash(shape)}`);
  if (existsSync(stamp)) return;
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });

  const startMs = performance.now();
  const input = format === "checkpoint" ? shape : join(work, shape, "checkpoint");
  // Several scripts run at once, and each would otherwise start a thread for every core.
  const env = {
    OMP_NUM_THREADS: String(Math.min(4, availableParallelism())),
    ...process.env,
    TQDM_DISABLE: "1",
  };
  await promisify(execFile)(python, [join(SCRIPTS, `make_${format}.py`), input, folder], {
    env,
    maxBuffer: 1 << 26,
  });
  await writeFile(stamp, "");
  console.error(`Made ${shape}/${format} in ${Math.round((performance.now() - startMs) / 1000)} s`);
}

function recipeHash(shape: ShapeName): string {
  const hash = createHash("sha256").update(JSON.stringify(shapes[shape]));
  for (const name of readdirSync(SCRIPTS).sort()) {
    if (name.endsWith(".py")) hash.update(readFileSync(join(SCRIPTS, name)));
  }
  return hash.digest("hex").slice(0, 12);
}
