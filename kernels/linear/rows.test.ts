/** What the GEMV promises for the rows of a decode step, beyond the right values that its cases check. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { compileGraph, fewLayersOf, INT8, PORTABLE, PUBLISHED } from "../../src/compiler/testing/models.ts";
import { describeTiers, openTestDevice } from "../../src/gpu/testing/devices.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { Executor } from "../../src/runtime/executor.ts";
import { testLinear } from "../../src/runtime/self-test/linear.ts";
import { Trial } from "../../src/runtime/self-test/trial.ts";
import * as tiles from "../decode-tiles.ts";
import { decodeBits } from "../testing/bits.ts";
import { chunks, compileCase } from "../testing/case.ts";
import { TABLES } from "../testing/tables.ts";
import { linear } from "./linear.ts";

const ROW_COUNTS = [1, 2, 4, 8];
const MAX_ROWS = 8;

const caseNamed = (pattern) => [...TABLES.linear, ...TABLES.experts].find(({ name }) => pattern.test(name));
const GATED = caseNamed(/^mat-vec of several rows, q4/);
const POST_NORM = caseNamed(/^mat-vec of several rows: the norm after/);
const EXPERTS = caseNamed(/^decode: several rows/);

/** Gives small matrices the kernels and the tiles of one that has this many quads. */
function tileAs(quads) {
  for (const name of ["matVecTile", "int8MatVecTile"]) {
    const choose = Reflect.get(tiles, name);
    const spy = vi
      .spyOn(tiles, name)
      .mockImplementation((size, capabilities) => choose({ ...size, quads }, capabilities));
    onTestFinished(() => spy.mockRestore());
  }
}

async function selfTest(tuning, testCase, rows) {
  tileAs(8192);
  const { device, capabilities } = await openTestDevice(tuning);
  const { launches, target } = compileCase({ ...testCase, steps: chunks(rows) }, capabilities);
  for (const { operation } of launches.filter(({ bindings }) => bindings.weights))
    await testLinear(new Trial(new Executor(device)), {
      operation,
      target: { ...target, pinned: undefined },
    });
}

describeTiers(
  (tier, tuning) => {
    const cases = { portable: [GATED, POST_NORM, EXPERTS], subgroups: [GATED], int8: [GATED] }[tier];
    for (const testCase of cases) {
      // A software GPU takes seconds to compile each count's tile.
      for (const [counts, tags] of [
        [[MAX_ROWS], []],
        [[2, 4], ["large"]],
      ]) {
        test(`${counts.join(" and ")} rows give the bits of one: ${testCase.name}`, { tags }, async () => {
          tileAs(tier === "int8" ? 4096 : 512);
          const opened = await openTestDevice(tuning);
          const alone = await decodeBits(opened, testCase, 1);
          expect(alone.names.includes("mat-vec-int8")).toBe(tier === "int8");
          for (const rows of counts)
            expect((await decodeBits(opened, testCase, rows)).bits).toEqual(alone.bits);
        });
      }

      test(`the self-test passes: ${testCase.name}`, async () => {
        await selfTest(tuning, testCase, MAX_ROWS);
      });
    }

    if (tier === "int8") test("the self-test passes for one row", () => selfTest(tuning, GATED, 1));

    const faults = {
      portable: [
        [GATED, "(firstRow + row) / FAN_OUT", "firstRow / FAN_OUT"],
        [POST_NORM, "joinStream(stream[index]", "joinStream(stream[block]"],
      ],
      int8: [[GATED, "measures.yyyy", "measures.xxxx"]],
    };
    for (const [testCase, right, wrong] of faults[tier] ?? []) {
      test(`the self-test of several rows notices a miscompile of ${right}`, async () => {
        watchGpu().miscompile((code) => code.replaceAll(right, wrong));
        await expect(selfTest(tuning, testCase, MAX_ROWS)).rejects.toThrow("miscomputed");
      });
    }
  },
  ["portable", "subgroups", "int8"],
);

/** For each linear of a model's decode step, its GEMV for each number of rows. */
function productsOf(name, options) {
  const [{ launches, target }] = compileGraph(fewLayersOf(name), options).stages.decode;
  const linears = new Set(launches.map(({ operation }) => operation).filter(({ kind }) => kind === "linear"));
  return [...linears].map((operation) =>
    ROW_COUNTS.map((tokens) =>
      linear(operation, { ...target, tokens }).find(({ bindings }) => bindings.weights),
    ),
  );
}

describe("at published shapes", () => {
  test.for(PUBLISHED)("%s has the same kernel, threads and runs for every number of rows", (name) => {
    for (const capabilities of [PORTABLE, INT8]) {
      for (const products of productsOf(name, { capabilities })) {
        const kinds = products.map(
          ({ tier, shader }) => `${tier} ${shader.constants.THREADS} ${shader.constants.RUN_BLOCKS}`,
        );
        expect(new Set(kinds).size, products[0].name).toBe(1);
      }
    }
  });

  test.for([
    ["q4", INT8, true],
    ["q4", PORTABLE, false],
    ["q8", INT8, false],
    ["none", INT8, false],
  ])(
    "only 4-bit weights in the int8 tier round activations: %s, %#",
    ([quantization, capabilities, rounds]) => {
      const products = productsOf("qwen3-8b", { quantization, capabilities }).flat();
      expect([...new Set(products.map(({ tier }) => tier === "int8"))]).toEqual([rounds]);
    },
  );
});

test.for([1, 64])('"none" rounds no activations for a quantised checkpoint, in steps of %i', (tokens) => {
  tileAs(4096);
  const quantized = { type: "U", bits: 4, groupInputs: 32 };
  const build = ({ g, input, weight }) => g.linear(input(1024), weight([4, 1024], { quantized }));
  const tierOf = (quantization) =>
    compileCase({ build, quantization, steps: chunks(tokens) }, INT8).launches.at(-1).tier;
  expect(["q8", "none"].map(tierOf)).toEqual(["int8", undefined]);
});

describeTiers(
  (_, tuning) => {
    test("a NaN among a row's inputs reaches its results, and no other row's", async () => {
      tileAs(4096);
      const spoilt = (random, position, column) => (position === 2 && column === 70 ? NaN : random);
      const build = ({ g, input, weight }) => g.linear(input(1024, spoilt), weight([4, 1024]));
      const testCase = { build, quantization: "q4", decoding: true };
      const { bits, names } = await decodeBits(await openTestDevice(tuning), testCase, 4);
      const results = new Float32Array(Uint32Array.from(bits[0]).buffer);
      expect(names).toMatch("mat-vec-int8");
      expect([...results].map(Number.isNaN)).toEqual([...results.keys()].map((index) => index >> 2 === 2));
    });
  },
  ["int8"],
);
