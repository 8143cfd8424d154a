/** Runs every table of cases on the GPU, against the float64 reference. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Readback } from "../../src/gpu/readback.ts";
import { openTestDevice } from "../../src/gpu/testing/devices.ts";
import { recordPass } from "../../src/runtime/executor.ts";
import { quadsOf } from "../arithmetic.ts";
import * as decodeTiles from "../decode-tiles.ts";
import { GROUP_INPUTS } from "../formats/format.ts";
import * as prefillTiles from "../prefill-tiles.ts";
import { activation } from "../resources.ts";
import { checkBounds } from "./bounds.ts";
import { loadCase } from "./case.ts";
import { packedReference, reference } from "./reference.ts";
import { TABLES } from "./tables.ts";
import { decodeRows } from "./weights.ts";

/** The relative error that a row may have, by the coarsest rounding among a case's kernels. */
const TOLERANCES = [
  // Half a step of 127 is 0.4% of each input, and a gated pair of layers rounds three times.
  [/(matmul|mat-vec)-int8/, 2e-2],
  // Seven free bits of eight values' largest round each by 0.9% of their size, in both keys and values.
  [/\d\/\d+ x \d+ q8/, 2e-2],
  // An f16 has 11 bits, and a GPU may round it towards zero.
  [/matmul-matrix|attention|flash/, 3e-3],
  [/./, 2e-5],
];

export function testCases(tier, tuning) {
  for (const [folder, table] of Object.entries(TABLES)) {
    const cases = table.filter(
      ({ tiers = ["portable"], benchmarkOnly }) => tiers.includes(tier) && !benchmarkOnly,
    );
    if (cases.length === 0) continue;
    describe(folder, () => {
      for (const testCase of cases) {
        const tags = testCase.slowIn?.includes(tier) ? ["large"] : [];
        test(testCase.name, { tags }, async () => {
          const findFaults = checkBounds();
          await check(testCase, tuning);
          expect(await findFaults(), "accesses past an array's end").toEqual([]);
        });
      }
    });
  }
}

async function check(testCase, tuning) {
  const { device, capabilities } = await openTestDevice(tuning);
  // A software GPU runs a real one's tiles too, but for subgroup matrices, which it would compile for minutes.
  const software = capabilities.software && (testCase.anyTiles || capabilities.matrix !== undefined);
  for (const [name, change] of Object.entries(testCase.tiles ?? {})) {
    const tiles = name in prefillTiles ? prefillTiles : decodeTiles;
    const choose = Reflect.get(tiles, name);
    const spy = vi.spyOn(tiles, name).mockImplementation((...given) => ({ ...choose(...given), ...change }));
    onTestFinished(() => spy.mockRestore());
  }
  const loaded = await loadCase(device, testCase, { ...capabilities, software });
  const { executor, dispatches, resources, outputs, operations, target } = loaded;
  const names = dispatches.map(({ name }) => name).join("\n");
  expect(names).toMatch(testCase.launches);
  const [, tolerance] = TOLERANCES.find(([kernels]) => kernels.test(names));

  const { sequences } = testCase;
  const evaluate = (sequences ? packedReference : reference)(
    operations,
    await checkWeights(loaded),
    sequences,
  );
  const results = outputs.map((tensor) => activation(tensor, target));
  const readbacks = results.map((resource) => new Readback(device, executor.bufferOf(resource)));
  const poisoned = [...results, ...resources.filter(({ kind }) => kind === "activation")];
  // All that another sequence may have left in a page or a slot.
  for (const resource of resources.filter(({ kind }) => kind === "cache" || kind === "recurrent"))
    executor.write(resource, new Uint32Array(resource.bytes / 4).fill(~0));
  for (const step of testCase.steps) {
    for (const resource of poisoned) executor.write(resource, new Float32Array(resource.bytes / 4).fill(NaN));
    const expected = evaluate(loaded.feed(step));
    await device.checked(() => device.submit((encoder) => recordPass(encoder, dispatches, [step])));

    for (const [index, tensor] of outputs.entries()) {
      const contents = await readbacks[index].read();
      const isRouting = operations.some(({ kind, output }) => kind === "route" && output === tensor);
      const stride = 4 * quadsOf(tensor.width);
      const rows = expected.get(tensor);
      for (const [row, wanted] of rows.entries()) {
        const label = `output ${index}, row ${row} of the step at ${step.position}`;
        const actual = new Float32Array(contents, 4 * row * stride, tensor.width);
        if (isRouting) expect(new Uint32Array(contents)[row * stride], label).toBe(wanted[0]);
        const first = isRouting ? 1 : 0;
        expect(rowError(actual.subarray(first), wanted.slice(first)), label).toBeLessThanOrEqual(tolerance);
      }
      // A decode program may compute its unused rows.
      if (target.decoding) continue;
      const rest = new Float32Array(contents, 4 * rows.length * stride);
      expect(rest.every(Number.isNaN), "rows past the step are left alone").toBe(true);
    }
  }
}

/** A NaN gives NaN, which fails every bound. Below 1e-30 a GPU may flush to zero. */
function rowError(actual, expected) {
  const length = (values) => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0));
  return length(expected.map((value, index) => actual[index] - value)) / (length(expected) + 1e-30);
}

/**
 * Holds each uploaded matrix against its checkpoint, and gives the checkpoint as the GPU has it, so that
 * quantisation does not count against the kernels.
 */
async function checkWeights({ executor, resources, checkpoint }) {
  const uploaded = new Map([...checkpoint.values].map(([name, values]) => [name, values.slice()]));
  for (const resource of resources.filter(({ kind }) => kind === "matrix")) {
    const { levels } = resource.part.format;
    const contents = await new Readback(executor.device, executor.bufferOf(resource)).read();
    for (const { tensor, first, values } of decodeRows(resource.part, new Uint32Array(contents))) {
      const stored = [...checkpoint.values.get(tensor).subarray(first, first + values.length)];
      const wrong = values.findIndex(
        (value, column) =>
          !(Math.abs(value - stored[column]) <= (levels ? allowance(stored, column, levels) : 0)),
      );
      expect(wrong, `the first wrong column of ${tensor}, row ${first / values.length}`).toBe(-1);
      uploaded.get(tensor).set(values, first);
    }
  }
  return uploaded;
}

/** Half a step of the value's group, or at the group's ends what its scale and bias lose as f16. */
function allowance(row, column, levels) {
  const start = column - (column % GROUP_INPUTS);
  const group = row.slice(start, start + GROUP_INPUTS);
  const [least, greatest] = [Math.min(...group), Math.max(...group)];
  const span = greatest - least;
  return Math.max((0.501 * span) / (levels - 1), 2 ** -10 * (span + Math.abs(least)));
}
