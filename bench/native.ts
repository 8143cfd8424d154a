/** Native llama.cpp, timed by its own benchmark programs on the GGUF file that wllama gets. */
import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { measuresFor } from "./engines.ts";
import { CONCURRENT, MEASURES, type MeasureName, withPrerequisites } from "./measures.ts";
import { parseBatchedTests, parseGpus, parseSingleTests } from "./native-output.ts";
import type { Options } from "./options.ts";
import { formatFor } from "./prepare.ts";
import type { Trial } from "./results.ts";

type Run = (program: string, args: (string | number)[]) => Promise<string>;

interface Job {
  /** Runs a program on the model. */
  run: Run;
  names: MeasureName[];
  runs: number;
}

const SINGLE = "llama-bench";
const BATCHED = "llama-batched-bench";
const SETTINGS = ["-ngl", 999, "-fa", 1, "-b", 2048, "-ub", 2048];
/** llama-bench compiles its shaders before it times. These repeats raise the GPU's clock. */
const UNTIMED_REPEATS = 2;
/** A short prefill is noisy, and costs little to repeat. */
const TESTS_PER_PREFILL = 3;
const TOKENS_PER_REQUEST = 512;

export function missingPrograms(): string[] {
  return [SINGLE, BATCHED].filter((program) => spawnSync(program, ["--help"], { stdio: "ignore" }).error);
}

/** Fills in `trial`, and never rejects. */
export async function runNativeTrial(trial: Trial, options: Options): Promise<void> {
  const signal = AbortSignal.timeout(options.timeLimitSeconds * 1000);
  const start: Run = async (program, args) =>
    (await promisify(execFile)(program, args.map(String), { signal, maxBuffer: 1 << 26 })).stdout;
  const model = join(options.work, trial.model, formatFor("llama.cpp", options), "model.gguf");
  const run: Run = (program, args) => start(program, ["-m", model, ...SETTINGS, ...args]);
  const names = withPrerequisites(measuresFor("llama.cpp", options));
  const { runs } = options;
  try {
    // Without a GPU, llama.cpp silently runs on the CPU.
    const gpus = parseGpus(await start(SINGLE, ["--list-devices"]));
    if (gpus.length === 0 && !options.software) throw new Error("llama.cpp finds no GPU.");
    trial.info = { gpus };
    await timeSingle(trial, { run, runs, names: names.filter((name) => !MEASURES[name].requests) });
    await timeBatched(trial, { run, runs, names: names.filter((name) => MEASURES[name].requests) });
  } catch (error) {
    trial.error = signal.aborted
      ? `Not finished after ${options.timeLimitSeconds} s.`
      : (error as Error).message.slice(-2000);
  }
}

/** Each test is a prompt and its reply timed together, as a request is. */
async function timeSingle(trial: Trial, { run, names, runs }: Job): Promise<void> {
  if (names.length === 0) return;
  const pairs = names.flatMap((name) => {
    const { promptTokens, decodeTokens } = MEASURES[name];
    return Array<string>(decodeTokens > 0 ? 1 : TESTS_PER_PREFILL).fill(`${promptTokens},${decodeTokens}`);
  });
  const args = ["-p", 0, "-n", 0, ...pairs.flatMap((pair) => ["-pg", pair]), "-r", UNTIMED_REPEATS + runs];
  const tests = parseSingleTests(await run(SINGLE, [...args, "-o", "jsonl"]));
  for (const name of names) {
    const { promptTokens, decodeTokens } = MEASURES[name];
    const own = tests.filter(
      (test) => test.promptTokens === promptTokens && test.decodeTokens === decodeTokens,
    );
    if (own.length === 0) throw new Error(`${SINGLE} gave no times for ${name}.`);
    trial.samplesMs[name] = own.flatMap(({ timesMs }) => timesMs.slice(UNTIMED_REPEATS));
  }
}

/** The first run of each batch size compiles shaders, so it is left out. */
async function timeBatched(trial: Trial, { run, names, runs }: Job): Promise<void> {
  if (names.length === 0) return;
  const sizes = names.map((name) => MEASURES[name].requests ?? 1);
  const turns = Array.from({ length: 1 + runs }, () => sizes).flat();
  const lengths = ["-npp", CONCURRENT.promptTokens, "-ntg", CONCURRENT.decodeTokens + 1];
  const args = [...lengths, "-npl", turns.join(), "-c", Math.max(...sizes) * TOKENS_PER_REQUEST];
  const tests = parseBatchedTests(await run(BATCHED, [...args, "--output-format", "jsonl"]));
  trial.decodeSamplesMs = {};
  for (const name of names) {
    const own = tests.filter(({ requests }) => requests === MEASURES[name].requests).slice(1);
    if (own.length === 0) throw new Error(`${BATCHED} gave no times for ${name}.`);
    trial.samplesMs[name] = own.map(({ totalMs }) => totalMs);
    trial.decodeSamplesMs[name] = own.map(({ decodeMs }) => decodeMs);
  }
}
