import { expect, test } from "vitest";
import config from "../../e2e/speech/fixtures/english/generation_config.json";
import walks from "../../e2e/speech/fixtures/timestamp-rules.json";
import { Readback } from "../../src/gpu/readback.ts";
import { openTestDevice } from "../../src/gpu/testing/devices.ts";
import { Executor, recordPass } from "../../src/runtime/executor.ts";
import { CROSS_SLOTS, perUnit } from "../resources.ts";
import { checkBounds } from "../testing/bounds.ts";
import { timestampKernel } from "./timestamps.ts";

const [VOCABULARY, STRIDE] = [418, 420];
const RULES = {
  vocabularySize: VOCABULARY,
  endToken: config.eos_token_id,
  firstTimestamp: config.no_timestamps_token_id + 1,
  maxFirstTime: config.max_initial_timestamp_index,
  suppressed: [...config.suppress_tokens, config.no_timestamps_token_id],
};

/** As `walk_rules` in e2e/reference/whisper_tiny.py makes them. */
const logitsAt = (phase) =>
  new Float32Array(STRIDE).map(
    (_, token) => Math.sin(token * (phase + 1)) + (token < RULES.firstTimestamp ? 2 + (phase % 5) : 0),
  );

test("rows of four transcripts each allow the tokens that transformers' processors do", async () => {
  const faults = checkBounds();
  const { device } = await openTestDevice();
  const executor = new Executor(device);
  const logits = perUnit("rows", "logits", 4 * STRIDE);
  const { buffers, launchOn } = timestampKernel(RULES, 32);
  const dispatches = await executor.bind([launchOn(logits)]);
  for (const pool of ["rows", CROSS_SLOTS]) await executor.grow(pool, walks.length);
  executor.write(buffers.suppressed, Uint32Array.from(RULES.suppressed));
  const placeOf = (walk) => ({ state: 3 - walk, sequence: walk + 2 });
  // An earlier window left its marks.
  executor.write(buffers.transcripts, new Uint32Array(buffers.transcripts.bytes).fill(0x8000_01a0));
  for (const walk of walks.keys())
    executor.write(
      buffers.transcripts,
      Uint32Array.of(walk + 1),
      placeOf(walk).state * buffers.transcripts.bytes,
    );

  for (const step of walks[0].keys()) {
    executor.writeRows(walks.map((_, walk) => ({ ...placeOf(walk), position: walk + step })));
    for (const [walk, steps] of walks.entries()) {
      executor.writeFeed(placeOf(walk).sequence, steps[step - 1]?.token ?? 0);
      executor.write(logits, logitsAt(step + walk), walk * logits.bytes);
    }
    const run = (commands) => recordPass(commands, dispatches, [{ position: 0, tokens: walks.length }]);
    const results = new Float32Array(await new Readback(device, executor.bufferOf(logits)).read(run));
    for (const [walk, steps] of walks.entries()) {
      const isAllowed = (token) => steps[step].edges.filter((edge) => edge <= token).length % 2 === 1;
      const expected = logitsAt(step + walk).map((logit, token) =>
        token >= VOCABULARY || isAllowed(token) ? logit : -1e30,
      );
      expect(results.slice(walk * STRIDE, (walk + 1) * STRIDE), `step ${step} of walk ${walk}`).toEqual(
        expected,
      );
    }
  }
  expect(await faults()).toEqual([]);
});
