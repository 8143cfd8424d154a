/** Runs the scripts under checkpoints/, several at once, and keeps what they make in the work folder. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { BENCH_FOLDER, type Options, type ShapeName } from "./options.ts";
import type { EngineName } from "./page/index.ts";
import shapes from "./shapes.json";

/** The folder that an engine reads within a shape's, made by `make_<format>.py`. */
export const FORMATS = { shaderlm: "checkpoint", wllama: "gguf", "transformers.js": "onnx" } as const;

export interface Pairing {
  shape: ShapeName;
  engine: EngineName;
}

const SCRIPTS = join(BENCH_FOLDER, "checkpoints");
const PEER_FAMILIES = { wllama: ["qwen3", "llama", "granitemoe"], "transformers.js": ["qwen3", "llama"] };

/** The peers' copies are single files, which a page cannot hold past 2 GB. */
export function canRun({ shape, engine }: Pairing): boolean {
  return (
    engine === "shaderlm" ||
    (PEER_FAMILIES[engine].includes(shapes[shape].model_type) && shape !== "qwen3-8b")
  );
}

/** Makes every pairing's files, and gives the reason for each that failed. */
export async function prepare(pairings: Pairing[], options: Options): Promise<Map<Pairing, string>> {
  const failures = new Map<Pairing, string>();
  const waiting = [...new Set(pairings.map(({ shape }) => shape))];
  async function takeShapes() {
    for (let shape = waiting.shift(); shape; shape = waiting.shift()) {
      const checkpoint = make(shape, "checkpoint", options);
      const jobs = pairings
        .filter((pairing) => pairing.shape === shape)
        .map((pairing) =>
          checkpoint
            .then(() => make(pairing.shape, FORMATS[pairing.engine], options))
            .catch((error: Error) => failures.set(pairing, error.message.slice(-2000))),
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
