import { expect, test } from "vitest";
import { openDevice, Usage } from "./device.ts";
import { Pipelines } from "./pipelines.ts";
import { openTestDevice } from "./testing/devices.ts";

const failure = (code, message) => ({ code, message: expect.stringMatching(message) });

test.for([
  ["no WebGPU", undefined, /no WebGPU/],
  ["no adapter", { requestAdapter: async () => null }, /no adapter/],
  ["no device", { requestAdapter: async () => ({ requestDevice: () => Promise.reject("busy") }) }, /busy/],
])("names the cause when there is %s", async ([, gpu, message]) => {
  await expect(openDevice(gpu, { kernels: "portable" })).rejects.toMatchObject(failure("no-webgpu", message));
});

test("a refused command fails its own call and no other", async () => {
  const { device } = await openTestDevice();
  const [refused, accepted] = await Promise.allSettled([
    device.checked(() => device.createBuffer("too large", 2 ** 30, Usage.storage)),
    device.checked(() => device.createBuffer("small", 16, Usage.storage).size),
  ]);
  expect(refused.reason).toMatchObject(failure("gpu-error", /too large/));
  expect(accepted.value).toBe(16);
});

test("a lost device is told from a disposed one", async () => {
  const { device: lost } = await openTestDevice();
  lost.handle.destroy();
  await lost.handle.lost;
  await expect(lost.checked(() => {})).rejects.toMatchObject({ code: "device-lost" });

  const { device: disposed } = await openTestDevice();
  disposed.destroy();
  await disposed.handle.lost;
  await expect(disposed.checked(() => {})).rejects.toMatchObject({ code: "disposed" });
});

test("equal shaders share a pipeline, and a broken one is an error that quotes the compiler", async () => {
  const pipelines = new Pipelines((await openTestDevice()).device);
  const bind = (constants) =>
    pipelines.bind(
      "test",
      { fragments: ["@compute @workgroup_size(THREADS) fn main() {}"], constants },
      new Map(),
    );
  const [first, same, other] = await Promise.all([8, 8, 16].map((THREADS) => bind({ THREADS })));
  expect(same.pipeline).toBe(first.pipeline);
  expect(other.pipeline).not.toBe(first.pipeline);
  await expect(bind({})).rejects.toMatchObject(failure("gpu-error", /THREADS/));
});
