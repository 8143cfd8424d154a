/**
 * A case is a small graph and the steps to run it for. It takes a model's road to the GPU (fuse, select,
 * plan, upload, bind), so tests and benchmarks run the kernels that a model would get.
 *
 * A software GPU takes a second or more to compile each distinct shape, and next to nothing for another
 * step. So cases are few, and each has many steps and many kinds of row.
 */

import { uploadWeights } from "../../src/checkpoint/upload.ts";
import { resourcesOf } from "../../src/compiler/compile.ts";
import { CHUNK_RULES, DECODE_RULES, fuse } from "../../src/compiler/fuse.ts";
import { plan } from "../../src/compiler/plan.ts";
import { select } from "../../src/compiler/select.ts";
import type { Capabilities } from "../../src/gpu/capabilities.ts";
import type { Device } from "../../src/gpu/device.ts";
import { Graph, type Tensor } from "../../src/graph/index.ts";
import { Executor, pagesInOrder } from "../../src/runtime/executor.ts";
import { quadsOf } from "../arithmetic.ts";
import type { Step } from "../launch.ts";
import { activation, spans, tokenIds } from "../resources.ts";
import { spansOf } from "../shared/spans.ts";
import type { Quantization, Target } from "../target.ts";
import { RandomCheckpoint } from "./checkpoint.ts";
import { noise } from "./random.ts";
import { varyRounding } from "./rounding.ts";

/** Turns a random number of size one into an input's value. */
export type Shaping = (random: number, position: number, column: number) => number;

export interface Builder {
  g: Graph;
  input(width: number, shaping?: Shaping): Tensor;
  weight: RandomCheckpoint["weight"];
}

export interface Case {
  name: string;
  /** Gives the tensors to check. */
  build(builder: Builder): Tensor | Tensor[];
  /** Run in turn on one cache. If none has more than one token, the program is a decode program. */
  steps: Step[];
  /** Makes it a decode program of several rows. */
  decoding?: boolean;
  /** The lengths of the sequences of a packed program, whose one step holds them all. */
  sequences?: number[];
  /** Matches the launches' names, a line each: a case must not drift away from what it is there for. */
  launches?: RegExp;
  quantization?: Quantization;
  kvQuantization?: Target["kvQuantization"];
  /** The tiers to test it in. The default is the portable one. */
  tiers?: string[];
  /** Those of its tiers in which a software GPU compiles it so slowly that only `test:large` runs it. */
  slowIn?: string[];
  /** In place of the device's own. */
  capabilities?: Partial<Capabilities>;
  /** Its tiles are tested by other cases, so a software GPU may keep its own, which compile sooner. */
  anyTiles?: boolean;
  /** By the function of decode-tiles.ts or prefill-tiles.ts whose result it changes. Only the tests apply these. */
  tiles?: Record<string, Record<string, number>>;
  /** The token at a position, for an embedding. */
  tokenAt?(position: number): number;
  /** A published model's shape, too large to test on a software GPU. */
  benchmarkOnly?: boolean;
}

/** Consecutive steps of these lengths, from position zero. */
export function chunks(...lengths: number[]): Step[] {
  const startOf = (index) => lengths.slice(0, index).reduce((sum, length) => sum + length, 0);
  return lengths.map((tokens, index) => ({ position: startOf(index), tokens }));
}

export const singleTokens = (count: number): Step[] => chunks(...Array(count).fill(1));

/** Rows of ordinary size, rows far past f16's range, tiny rows and rows of zeros, in turn. */
export const everySize: Shaping = (random, position) => random * [1, 3e5, 1e-3, 30, 0][position % 5];

/** Needs no GPU. */
export function compileCase(testCase: Case, deviceCapabilities: Capabilities) {
  const { steps, quantization = "none" } = testCase;
  const g = new Graph();
  const checkpoint = new RandomCheckpoint();
  const inputs = new Map<Tensor, Shaping>();
  const input = (width, shaping = (random) => random) => {
    const tensor = g.input(width);
    inputs.set(tensor, shaping);
    return tensor;
  };
  const outputs = [testCase.build({ g, input, weight: checkpoint.weight })].flat();

  // Most cases are small enough to be split, which a few of them ask for.
  const unsplit = testCase.benchmarkOnly ? {} : { busyWorkgroups: 1 };
  const capabilities = { ...deviceCapabilities, ...unsplit, ...testCase.capabilities };
  const tokens = Math.max(...steps.map((step) => step.tokens));
  const target: Target = {
    capabilities,
    quantization,
    kvQuantization: testCase.kvQuantization,
    contextLength: Math.max(...steps.map((step) => step.position + step.tokens)),
    chunkTokens: tokens,
    tokens,
    decoding: testCase.decoding ?? tokens === 1,
    pinned: new Map([...inputs.keys(), ...outputs].map((tensor) => [tensor, `pinned${tensor.id}`])),
    packed: testCase.sequences !== undefined,
  };
  const rules = target.decoding ? DECODE_RULES : CHUNK_RULES;
  const [{ launches }] = plan([{ launches: select(fuse(g.operations, outputs, rules), target) }]);
  return { operations: g.operations, checkpoint, inputs, outputs, target, launches };
}

/** Not the first of anything, so that an index that is left out shows. */
const PLACE = { sequence: 1, state: 2 };

/** Puts a case on the device. After `feed(step)`, its dispatches are ready to run for that step. */
export async function loadCase(device: Device, testCase: Case, capabilities = device.capabilities) {
  const compiled = compileCase(testCase, capabilities);
  const { checkpoint, inputs, target, launches } = compiled;
  const executor = new Executor(device);
  const { pipelines, bufferOf } = executor;
  // Without the search, which has tests of its own, every weight lands within half a step.
  varyRounding(pipelines, { minMax: true });
  const resources = resourcesOf(launches);
  await uploadWeights(resources, {
    device,
    pipelines,
    bufferOf,
    source: checkpoint,
    checkpoint: checkpoint.tensors,
  });
  const dispatches = await executor.bind(launches);
  await executor.grow("sequences", PLACE.sequence + 1);
  for (const table of resources.filter(({ kind }) => kind === "pageTable")) {
    const backwards = pagesInOrder(table).map((page) => table.pages - 1 - page);
    executor.write(table, backwards, PLACE.sequence * table.bytes);
  }

  /** Writes the step's inputs, with NaN wherever a kernel has no business to read, and gives them. */
  function feed(step: Step) {
    const positions = Array.from({ length: step.tokens }, (_, token) => step.position + token);
    const tokens = positions.map(testCase.tokenAt ?? ((position) => position));
    executor.writeStep({ ...step, ...PLACE });
    if (target.decoding) executor.writeRows(positions.map((position) => ({ ...PLACE, position })));
    executor.writeFeed(PLACE.sequence, tokens[0]);
    executor.write(tokenIds(target), Uint32Array.from(tokens));
    if (testCase.sequences) executor.write(spans(target), spansOf(testCase.sequences));
    const rows = new Map<Tensor, number[][]>();
    for (const [tensor, shaping] of inputs) {
      const rowAt = (position) =>
        Array.from({ length: tensor.width }, (_, column) =>
          Math.fround(shaping(noise(tensor.id, position * tensor.width + column), position, column)),
        );
      rows.set(tensor, positions.map(rowAt));
      const resource = activation(tensor, target);
      const contents = new Float32Array(resource.bytes / 4).fill(NaN);
      for (const [token, row] of rows.get(tensor).entries())
        contents.set(row, token * 4 * quadsOf(tensor.width));
      executor.write(resource, contents);
    }
    return { positions, tokens, rows };
  }
  return { ...compiled, executor, resources, dispatches, feed };
}
