/** The course of an upload. What arrives in each matrix is checked with the kernels' cases. */
import { expect, test, vi } from "vitest";
import { vector } from "../../kernels/resources.ts";
import { RandomCheckpoint } from "../../kernels/testing/checkpoint.ts";
import { ShaderLMError } from "../error.ts";
import { Readback } from "../gpu/readback.ts";
import { openTestDevice } from "../gpu/testing/devices.ts";
import { concatenateRows, everyOtherRow, filled } from "../graph/index.ts";
import { Executor } from "../runtime/executor.ts";
import { uploaded } from "./quantized/testing/uploaded.ts";
import { uploadWeights } from "./upload.ts";

const FILES = 30;

async function setUp() {
  const { device } = await openTestDevice();
  const { pipelines, bufferOf } = new Executor(device);
  const checkpoint = new RandomCheckpoint();
  const types = ["F32", "F16", "BF16"];
  const resources = Array.from({ length: FILES }, (_, index) =>
    vector(checkpoint.weight([7], { type: types[index % 3] })),
  );
  resources.forEach(bufferOf);
  const source = { readRange: vi.fn(checkpoint.readRange) };
  const upload = (options) =>
    uploadWeights(resources, {
      device,
      pipelines,
      bufferOf,
      source,
      checkpoint: checkpoint.tensors,
      ...options,
    });
  return { device, bufferOf, checkpoint, resources, source, upload };
}

test("vectors of every type arrive exactly, progress rises to the total, and the staging is freed", async () => {
  const { device, bufferOf, checkpoint, resources, upload } = await setUp();
  const [bytesBefore, onProgress] = [device.bytes, vi.fn()];
  await upload({ onProgress });
  expect(device.bytes).toBe(bytesBefore);

  const total = (FILES / 3) * 7 * (4 + 2 + 2);
  const loaded = onProgress.mock.calls.map(([bytes]) => bytes);
  expect(loaded).toEqual(loaded.toSorted((a, b) => a - b));
  expect([onProgress.mock.calls[0], onProgress.mock.lastCall]).toEqual([
    [0, total],
    [total, total],
  ]);
  for (const resource of resources) {
    const contents = new Float32Array(await new Readback(device, bufferOf(resource)).read());
    expect([...contents]).toEqual([...checkpoint.values.get(resource.name), 0]);
  }
});

test("joined vectors keep their own addends, with or without a tensor, for each expert", async () => {
  const { device } = await openTestDevice();
  const { pipelines, bufferOf } = new Executor(device);
  const checkpoint = new RandomCheckpoint();
  const counting = (shape, options) => checkpoint.weight(shape, { valueAt: (index) => index, ...options });
  const biases = counting([2, 5], { vectors: true });
  const expected = new Map([
    [
      concatenateRows([{ ...counting([2]), addend: 10 }, filled(3, 7), counting([3])]),
      [10, 11, 7, 7, 7, 0, 1, 2],
    ],
    [filled(3, 1), [1, 1, 1, 0]],
    [everyOtherRow(biases, 1), [1, 3, 0, 0, 6, 8, 0, 0]],
  ]);
  const target = { device, pipelines, bufferOf, source: checkpoint, checkpoint: checkpoint.tensors };
  await uploadWeights([...expected.keys()].map(vector), target);
  for (const [weight, values] of expected) {
    expect([...new Float32Array(await new Readback(device, bufferOf(vector(weight))).read())]).toEqual(
      values,
    );
  }
});

test("a transposed stack that takes many reads arrives exactly", async () => {
  const { device } = await openTestDevice();
  const source = new RandomCheckpoint();
  const weight = source.weight([2, 6, 192], { transposed: true });
  const files = { source, checkpoint: source.tensors };
  const { rows } = await uploaded(device, weight, { ...files, quantization: "none", readBytes: 1 });
  expect(rows.flat()).toEqual([...source.values.get(weight.name)]);
});

test("large reads arrive exactly through mapped buffers, which are reused and then freed", async () => {
  const { device } = await openTestDevice();
  const source = new RandomCheckpoint();
  // Each read is 64 rows, and each row starts with its number.
  const [rowCount, columns] = [512, 16_384];
  const valueAt = (index) => index / columns;
  const weight = source.weight([rowCount, columns], { type: "F32", valueAt });
  const creating = vi.spyOn(device, "createBuffer");
  const destroying = vi.spyOn(device, "destroyBuffer");
  const files = { source, checkpoint: source.tensors };
  const { rows } = await uploaded(device, weight, { ...files, quantization: "none", readBytes: 2 ** 22 });

  expect(rows).toHaveLength(rowCount);
  const stored = source.values.get(weight.name);
  expect(rows.findIndex((row, at) => row.some((value, i) => value !== stored[at * columns + i]))).toBe(-1);
  const made = creating.mock.calls.filter(([label]) => label === "staging").length;
  expect(made).toBeGreaterThan(0);
  expect(made).toBeLessThan(rowCount / 64);
  expect(destroying.mock.calls.filter(([{ label }]) => label === "staging")).toHaveLength(made);
});

test("an abort rejects with its reason, and starts no further read", async () => {
  const { source, upload } = await setUp();
  const controller = new AbortController();
  let readsAtAbort;
  const onProgress = (bytes) => {
    if (bytes === 0 || controller.signal.aborted) return;
    controller.abort("enough");
    readsAtAbort = source.readRange.mock.calls.length;
  };
  await expect(upload({ signal: controller.signal, onProgress })).rejects.toBe("enough");
  expect(source.readRange).toHaveBeenCalledTimes(readsAtAbort);
  expect(readsAtAbort).toBeLessThan(FILES);
});

test("a failed read rejects as it is, and leaves the rest unread", async () => {
  const { device, source, upload } = await setUp();
  const error = new ShaderLMError("download-failed", "The connection was reset.");
  source.readRange.mockRejectedValueOnce(error);
  await expect(upload()).rejects.toBe(error);
  await device.handle.queue.onSubmittedWorkDone();
  expect(source.readRange.mock.calls.length).toBeLessThan(FILES);
});
