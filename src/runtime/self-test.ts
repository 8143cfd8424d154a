import { readbacks, state, tensorBytes } from "../../kernels/resources.ts";
import type { Target } from "../../kernels/target.ts";
import { type Compiled, kernelTierOf } from "../compiler/compile.ts";
import { compileToFit } from "../compiler/fit.ts";
import { ShaderLMError } from "../error.ts";
import type { Device } from "../gpu/device.ts";
import { Scope } from "../graph/index.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import { Executor, recordPass } from "./executor.ts";
import { loadWorkload } from "./load.ts";
import { Pacer } from "./pacer.ts";
import { programFor } from "./submission-queue.ts";

const TOKENS = 40;
const ROWS = 64;
const COLUMNS = 256;
const HEAD_SIZE = 32;
const SCORE_SCALE = 0.1;
/** Relative to the largest answer. Correct kernels stay within a tenth of this, and broken ones are far outside. */
const TOLERANCE = 0.02;

const scattered = (index: number) => Math.imul(index * index + 12345, 0x9e3779b1) >>> 20;
/** Weights, keys and values: from 0 to 3. */
const stored = (index: number) => scattered(index) % 4;
/** Activations: from -1 to 1. */
const input = (index: number) => (scattered(index + 7777) % 3) - 1;
const HALVES = [0x0000, 0x3c00, 0x4000, 0x4200];
const storedHalves = (length: number) =>
  Uint16Array.from({ length }, (_, index) => HALVES[stored(index)] as number);

function sumOver(count: number, term: (index: number) => number): number {
  let sum = 0;
  for (let index = 0; index < count; index++) sum += term(index);
  return sum;
}

const dot = (length: number, inputStart: number, storedStart: number) =>
  sumOver(length, (index) => input(inputStart + index) * stored(storedStart + index));

interface Problem {
  readonly operation: Operation & { input: Tensor };
  readonly tokens: number;
  answers(token: number): number[];
}

const CHECKPOINT = new Map([
  ["weight", { file: "", dtype: "F16", shape: [ROWS, COLUMNS], start: 0, end: 2 * ROWS * COLUMNS }],
]);
const readRange = async (_: string, start: number, end: number) =>
  new Uint8Array(storedHalves(ROWS * COLUMNS).buffer, start, end - start);
const WEIGHTS = { checkpoint: CHECKPOINT, source: { readRange } };
const CACHE = { id: 0, heads: 1, headSize: HEAD_SIZE };
const tensor = (id: number, width: number): Tensor => ({ id, width, rowsPerToken: 1 });

function product(tokens: number): Problem {
  const weight = new Scope(CHECKPOINT).weight(ROWS, COLUMNS);
  return {
    operation: { kind: "linear", input: tensor(0, COLUMNS), weight, output: tensor(1, ROWS) },
    tokens,
    answers: (token) =>
      Array.from({ length: ROWS }, (_, row) => dot(COLUMNS, token * COLUMNS, row * COLUMNS)),
  };
}

function attention(): Problem {
  const [queries, output] = [tensor(0, HEAD_SIZE), tensor(1, HEAD_SIZE)];
  return {
    operation: { kind: "attention", input: queries, cache: CACHE, scoreScale: SCORE_SCALE, output },
    tokens: TOKENS,
    answers(token) {
      const weights = Array.from({ length: token + 1 }, (_, key) =>
        Math.exp(SCORE_SCALE * dot(HEAD_SIZE, token * HEAD_SIZE, 2 * key * HEAD_SIZE)),
      );
      const weighted = (value: (key: number) => number) =>
        sumOver(token + 1, (key) => (weights[key] as number) * value(key));
      const column = (index: number) => weighted((key) => stored((2 * key + 1) * HEAD_SIZE + index));
      return Array.from({ length: HEAD_SIZE }, (_, index) => column(index) / weighted(() => 1));
    },
  };
}

type TestTarget = Pick<Target, "capabilities" | "quantization">;

/** Software GPUs skip the self-test: they compile slowly, and the project's tests run on those very drivers. */
export const needsSelfTest = ({ capabilities }: Device): boolean => !capabilities.software;

/** Under "none" the test's weights would stay floats, so a pre-quantised model's int8 kernel is tested with "q8". */
export function targetToTest(compiled: Compiled): TestTarget {
  const { options } = compiled;
  const needsCodes = options.quantization === "none" && kernelTierOf(compiled) === "int8";
  return needsCodes ? { ...options, quantization: "q8" } : options;
}

/** Whether the optional features that `target` allows compile and compute as they should. */
export async function passesSelfTest(device: Device, target: TestTarget): Promise<boolean> {
  const { subgroups, int8Dot, matrix } = target.capabilities;
  const problems = [
    ...(subgroups ? [product(1)] : []),
    ...(matrix || (int8Dot && target.quantization !== "none") ? [product(TOKENS)] : []),
    ...(matrix ? [attention()] : []),
  ];
  try {
    const results = await Promise.all(problems.map((problem) => solves(device, problem, target)));
    return results.every(Boolean);
  } catch (error) {
    if (error instanceof ShaderLMError && error.code === "gpu-error") return false;
    throw error;
  }
}

async function solves(device: Device, problem: Problem, tested: TestTarget): Promise<boolean> {
  const { operation, tokens, answers } = problem;
  // With so few queries, attention would otherwise use split-K, and so the portable kernel.
  const splitting = operation.kind === "attention" ? { busyWorkgroups: 1 } : {};
  const capabilities = { ...tested.capabilities, ...splitting };
  const pinned = new Map<Tensor, string>().set(operation.input, "input").set(operation.output, "output");
  const output = state("output", tensorBytes(operation.output, tokens));
  const stages = { test: { operations: [operation], pinned, outputs: [operation.output], tokens } };
  const graphs = { stages, contextLength: TOKENS, maxChunkTokens: 0, runnerBuffers: () => readbacks(output) };
  const compiled = compileToFit(graphs, { capabilities, quantization: tested.quantization });
  const executor = new Executor(device);
  const workload = { graphs, weights: WEIGHTS, createRunner: () => executor.bindStage(compiled.stages.test) };
  const stage = await loadWorkload(workload, { compiled, executor, pacer: new Pacer() });

  const step = { position: 0, tokens };
  const inputs = Float32Array.from({ length: tokens * operation.input.width }, (_, index) => input(index));
  const cache = compiled.resources.find(({ kind }) => kind === "cache");
  if (cache) executor.write(cache, storedHalves(2 * TOKENS * HEAD_SIZE));
  executor.write(state("input", inputs.byteLength), inputs);
  executor.writeStep(step);
  const record = (encoder: GPUCommandEncoder) => recordPass(encoder, programFor(stage, step), [step]);
  const results = new Float32Array(await executor.readbackOf(output).read(record));
  executor.destroy();

  const expected = Array.from({ length: tokens }, (_, token) => answers(token)).flat();
  const slack = TOLERANCE * Math.max(...expected.map(Math.abs));
  return expected.every((value, index) => Math.abs((results[index] as number) - value) <= slack);
}
