import { expect, onTestFinished, test, vi } from "vitest";
import { Usage } from "./device.ts";
import { Pipelines } from "./pipelines.ts";
import { openTestDevice } from "./testing/devices.ts";

const SPIN = `var<storage, read_write> result: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  var value = id.x;
  for (var i = 0u; i < 20000u; i++) { value = value * value + i; }
  result[0] = value;
}`;

test("Dawn sleeps between its polls of a long wait, and the program's setImmediate stays its own", async () => {
  const { device } = await openTestDevice();
  const buffers = new Map([["result", device.createBuffer("result", 16, Usage.storage)]]);
  const shader = { fragments: [SPIN], constants: {} };
  const { pipeline, bindGroup } = await new Pipelines(device).bind("spin", shader, buffers);
  const own = setImmediate;
  const sleep = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => sleep.mockRestore());

  // Ever more work, until it outlasts the eager polls on this GPU.
  for (let workgroups = 16; sleep.mock.calls.length < 3 && workgroups < 2 ** 16; workgroups *= 4) {
    const done = device.checked(() => {
      device.submit((encoder) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup);
        pass.dispatchWorkgroups(workgroups);
        pass.end();
      });
      return device.handle.queue.onSubmittedWorkDone();
    });
    expect(setImmediate).toBe(own);
    await done;
  }
  expect(sleep.mock.calls.length).toBeGreaterThanOrEqual(3);
  expect(setImmediate).toBe(own);
});
