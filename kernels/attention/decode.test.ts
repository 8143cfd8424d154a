/** What decode attention promises beyond the right values that its cases check. */
import { expect, onTestFinished, test, vi } from "vitest";
import { compileGraph, fewLayersOf, INT8 } from "../../src/compiler/testing/models.ts";
import { describeTiers, openTestDevice } from "../../src/gpu/testing/devices.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { Executor } from "../../src/runtime/executor.ts";
import { testKernels } from "../../src/runtime/self-test.ts";
import * as tiles from "../decode-tiles.ts";
import { decodeBits } from "../testing/bits.ts";
import { chunks, compileCase, singleTokens } from "../testing/case.ts";
import { TABLES } from "../testing/tables.ts";

const DRAFT = TABLES.attention.find(({ name }) => name.startsWith("decode: the rows of a draft"));
const TILE = { rows: 8, rowKeys: 2, heads: 3, splits: 2, batchSplits: 2 };

function shareFrom(sharedFromKeys) {
  const spy = vi.spyOn(tiles, "decodeAttentionTile").mockReturnValue({ ...TILE, sharedFromKeys });
  onTestFinished(() => spy.mockRestore());
}

describeTiers(
  (_, tuning) => {
    test("the rows of a draft, and heads that share keys, give the bits of one row and one head", async () => {
      const opened = await openTestDevice(tuning);
      shareFrom(Infinity);
      const alone = await decodeBits(opened, DRAFT, 1, 64);
      shareFrom(20);
      const together = await decodeBits(opened, DRAFT, 8, 64);
      expect([alone, together].map(({ names }) => names.includes("by 3"))).toEqual([false, true]);
      expect(together.bits).toEqual(alone.bits);
    });

    test("the self-test reaches the kernel for long contexts", { tags: "large" }, async () => {
      shareFrom(200);
      const { device, capabilities } = await openTestDevice(tuning);
      const build = ({ g, input }) =>
        g.attention({ query: input(192), key: input(64), value: input(64), headSize: 32 });
      const programOf = (steps) => compileCase({ build, steps }, capabilities);
      const [prefill, decode] = [programOf(chunks(256)), programOf(singleTokens(256))];
      // The stages of a model share their caches.
      const { cache } = prefill.launches.at(-1).operation;
      for (const { operation } of decode.launches) operation.cache = cache;
      const selfTest = () =>
        testKernels({ compiled: { stages: { all: [prefill, decode] } }, executor: new Executor(device) });

      await selfTest();
      watchGpu().miscompile((code) =>
        code.replaceAll("normedBlock(firstHead, head,", "normedBlock(firstHead, 0u,"),
      );
      await expect(selfTest()).rejects.toThrow(/miscomputed .* by 3/);
    });
  },
  ["portable"],
);

test("in a long context, Qwen3-8B reads each group's keys once, and in no step twice", () => {
  const compiled = compileGraph(fewLayersOf("qwen3-8b"), { capabilities: INT8, contextLength: 8192 });
  const [{ launches }] = compiled.stages.decode;
  const widthsAt = (position) => {
    const step = { position, tokens: 1 };
    const running = launches.filter(({ name, skips }) => name.startsWith("attention") && !skips?.(step));
    return running.map(({ grid }) => grid(step)[0]);
  };
  expect([4094, 4095].map(widthsAt)).toEqual([
    [32, 32],
    [8, 8],
  ]);
});
