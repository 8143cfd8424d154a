/** `npm run bench:bandwidth [-- MEBIBYTES]`: large elementwise operations, beside plain copies on the same GPU. */
import { ceilDivide, quadsOf } from "../kernels/arithmetic.ts";
import { foldedGrid, type Launch } from "../kernels/launch.ts";
import { activation, state } from "../kernels/resources.ts";
import { shader } from "../kernels/shared/fragments.ts";
import type { Target } from "../kernels/target.ts";
import { CHUNK_RULES, fuse } from "../src/compiler/fuse.ts";
import { select } from "../src/compiler/select.ts";
import { dawnGpu } from "../src/gpu/dawn.ts";
import { openDevice } from "../src/gpu/device.ts";
import { Graph, type Tensor } from "../src/graph/index.ts";
import { Executor, recordPass } from "../src/runtime/executor.ts";
import { markdownTable } from "./report.ts";

const ROUNDS = 5;
/** Long enough to hide the round trip to the GPU. */
const TIMED_MS = 100;
/** Not a multiple of four, so that a row ends in a partly filled vector. */
const WIDTH = 4099;
const THREADS = 256;

const COPY = `
var<storage, read> source: array<vec4f>;
var<storage, read_write> copied: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = id.y * GRID_WIDTH * THREADS + id.x;
  if index < arrayLength(&copied) {
    copied[index] = source[index];
  }
}`;

const OPERATIONS: Record<string, (g: Graph, x: Tensor, y: Tensor) => Tensor> = {
  "x + y": (g, x, y) => g.add(x, y),
  "x / y": (g, x, y) => g.divide(x, y),
  "x ** y": (g, x, y) => g.power(x, y),
  "gelu(x)": (g, x) => g.activate(x, "gelu"),
  "silu(x * y + 1) - x": (g, x, y) => g.subtract(g.activate(g.add(g.multiply(x, y), 1), "silu"), x),
};

// The default is several times the largest GPU caches.
const tokens = Math.floor((Number(process.argv[2] ?? 256) * 2 ** 20) / (16 * quadsOf(WIDTH)));
const bytes = 16 * quadsOf(WIDTH) * tokens;
const step = { position: 0, tokens };
const device = await openDevice(await dawnGpu());
const executor = new Executor(device);
const [x, y, output] = [state("x", bytes), state("y", bytes), state("output", bytes)];
executor.writeStep(step);
// Some GPUs compress constant data.
const noise = new Float32Array(bytes / 4).map(() => Math.random() + 0.5);
executor.write(x, noise);
executor.write(y, noise.reverse());

interface Contender {
  name: string;
  /** Read and written in one run. */
  movedBytes: number;
  record(encoder: GPUCommandEncoder, runs: number): void;
}

async function kernel(name: string, launches: Launch[], movedBytes: number): Promise<Contender> {
  const dispatches = await executor.bind(launches);
  if (dispatches.length !== 1) throw new Error(`${name} takes ${dispatches.length} kernels.`);
  return {
    name,
    movedBytes,
    record: (encoder, runs) => recordPass(encoder, dispatches, Array(runs).fill(step)),
  };
}

function operation([name, build]: [string, (typeof OPERATIONS)[string]]): Promise<Contender> {
  const g = new Graph();
  const [left, right] = [g.input(WIDTH), g.input(WIDTH)];
  const result = build(g, left, right);
  const target: Target = {
    capabilities: device.capabilities,
    quantization: "none",
    contextLength: tokens,
    chunkTokens: tokens,
    tokens,
    pinned: new Map([
      [left, x.name],
      [right, y.name],
      [result, output.name],
    ]),
  };
  const launches = select(fuse(g.operations, [result], CHUNK_RULES), target);
  const buffers = Object.values(launches[0]?.bindings ?? {}).filter((each) => each?.bytes === bytes);
  return kernel(name, launches, buffers.length * activation(result, target).bytes);
}

const copyKernel: Launch = {
  name: "copy",
  shader: shader([COPY], { THREADS }),
  bindings: { source: x, copied: output },
  grid: () => foldedGrid(ceilDivide(bytes / 16, THREADS)),
};
const copies: Contender[] = [
  {
    name: "copyBufferToBuffer",
    movedBytes: 2 * bytes,
    record(encoder, runs) {
      for (let run = 0; run < runs; run++)
        encoder.copyBufferToBuffer(executor.bufferOf(x), 0, executor.bufferOf(output), 0, bytes);
    },
  },
  await kernel("A kernel that copies", [copyKernel], 2 * bytes),
];
const contenders = [...copies, ...(await Promise.all(Object.entries(OPERATIONS).map(operation)))];

async function msEach({ record }: Contender, runs: number): Promise<number> {
  const startMs = performance.now();
  await device.checked(() => {
    device.submit((encoder) => record(encoder, runs));
    return device.handle.queue.onSubmittedWorkDone();
  });
  return (performance.now() - startMs) / runs;
}

// They take turns, so that a change of the GPU's clock falls on all alike. Two rounds warm up.
const samplesMs = contenders.map((): number[] => []);
for (let round = -1; round <= ROUNDS; round++) {
  for (const [index, contender] of contenders.entries()) {
    const samples = samplesMs[index] as number[];
    samples.push(await msEach(contender, Math.ceil(TIMED_MS / (samples.at(-1) ?? TIMED_MS))));
  }
}
const rates = contenders.map(({ movedBytes }, index) => {
  const sorted = (samplesMs[index] as number[]).slice(-ROUNDS).sort((a, b) => a - b);
  return movedBytes / (sorted[ROUNDS >> 1] as number) / 1e6;
});
const copyRate = Math.max(...rates.slice(0, copies.length));
const rows = rates.map((rate, index) => [
  contenders[index]?.name ?? "",
  rate.toPrecision(4),
  `${Math.round((100 * rate) / copyRate)}%`,
]);
console.log(
  `${Object.values(device.adapter).join(" ")}: tensors of ${tokens} x ${WIDTH}, median of ${ROUNDS}\n`,
);
console.log(markdownTable(["Operation", "GB/s", "Of the faster copy"], rows));
device.destroy();
