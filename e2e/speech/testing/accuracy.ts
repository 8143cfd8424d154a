/** A tiny Whisper's spectrogram and logits, against transformers'. */
import { expect, onTestFinished, test, vi } from "vitest";
import { checkBounds } from "../../../kernels/testing/bounds.ts";
import { openModelFiles } from "../../../src/checkpoint/model-files.ts";
import { kernelTierOf } from "../../../src/compiler/compile.ts";
import { Readback } from "../../../src/gpu/readback.ts";
import { overrideCapabilities, testGpu } from "../../../src/gpu/testing/devices.ts";
import * as selfTest from "../../../src/runtime/self-test.ts";
import { openSession } from "../../../src/runtime/session.ts";
import { openFolderSource } from "../../../src/sources/folder-source.ts";
import { readTask } from "../../../src/tasks/choose.ts";
import { recordingOf } from "../../../src/tasks/transcribe/audio/recording.ts";
import { readWindow } from "../../../src/tasks/transcribe/windows.ts";
import { folderOf, referenceOf, samplesOf, tensorOf } from "./tiny.ts";

const WINDOW_FRAMES = 300;
/** The references keep every seventh frame. */
const STRIDE = 7;

const largestError = (actual, expected) =>
  Math.max(...expected.map((value, at) => Math.abs(value - actual[at])));

export async function openSpeech(name, options) {
  const task = await readTask(await openModelFiles(await openFolderSource(folderOf(name))));
  const session = await openSession(task, { gpu: await testGpu(), quantization: "none", ...options });
  onTestFinished(() => session.dispose());
  return { ...session.programs(), runner: await session.inTurn(async (runner) => runner) };
}

export function forceSelfTest() {
  const spy = vi.spyOn(selfTest, "needsSelfTest").mockReturnValue(true);
  onTestFinished(() => spy.mockRestore());
}

/** The windows that tile some samples, and the peak of them all. */
async function windowsOf(runner, data) {
  const recording = recordingOf({ data, encoding: "f32", channels: 1, sampleRate: 16_000 });
  const windows = [];
  for (let seek = 0; 160 * seek < data.length; seek += WINDOW_FRAMES)
    windows.push(await readWindow(recording, seek, WINDOW_FRAMES));
  return { windows, peak: Math.max(...(await Promise.all(windows.map((window) => runner.peakOf(window))))) };
}

async function expectFrames({ runner, executor, compiled }, samples, expected) {
  const { windows, peak } = await windowsOf(runner, samples);
  const buffer = executor.bufferOf(compiled.resources.find(({ name }) => name === "spectrogram"));
  const values = [];
  for (const window of windows) {
    (await runner.encode(window, peak)).release();
    values.push(...new Float32Array(await new Readback(executor.device, buffer).read()));
  }
  const bands = expected[0].length;
  const errors = expected.flatMap((frame, row) =>
    Array.from(frame, (value, band) => Math.abs(value - values[STRIDE * row * bands + band])),
  );
  expect(Math.max(...errors)).toBeLessThan(1e-3);
  expect(values.slice(STRIDE * expected.length * bands).some(Boolean)).toBe(false);
}

export function testFixture(
  name,
  tier,
  { kernels, capabilities },
  { quantization = "none", tolerance = 5e-3 } = {},
) {
  test(`${name} passes the self-test, and gives transformers' spectrogram and logits`, async () => {
    if (capabilities) overrideCapabilities(capabilities);
    forceSelfTest();
    const faults = tier === "portable" && checkBounds();
    const onWarning = vi.fn();
    const speech = await openSpeech(name, { kernels, quantization, onWarning });
    expect([kernelTierOf(speech.compiled), onWarning.mock.calls]).toEqual([tier, []]);
    const samples = samplesOf("0870");
    await expectFrames(speech, samples, tensorOf(name, "frames"));
    await expectFrames(speech, samplesOf("0880").subarray(0, 20_001), tensorOf(name, "short frames"));

    // The window is in the second slot, between two others.
    const { windows, peak } = await windowsOf(speech.runner, samples);
    const decoders = [];
    for (const index of [1, 0, 2]) decoders.push(await speech.runner.encode(windows[index], peak));
    const { ids, positions } = referenceOf(name);
    for (const [row, expected] of tensorOf(name, "logits").entries()) {
      const prompt = ids.slice(0, positions[row] + 1);
      const [other, logits] = [await decoders[0].logits(prompt), await decoders[1].logits(prompt)];
      expect(largestError(logits, expected)).toBeLessThan(tolerance);
      expect(largestError(other, expected)).toBeGreaterThan(tolerance);
    }
    if (faults) expect(await faults()).toEqual([]);
  });
}
