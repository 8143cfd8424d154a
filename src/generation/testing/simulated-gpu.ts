/** The real runner and pacer on a GPU that computes nothing and only takes time, by fake timers. */
import { onTestFinished, vi } from "vitest";
import { Device } from "../../gpu/device.ts";
import { Executor } from "../../runtime/executor.ts";
import { Pacer } from "../../runtime/pacer.ts";
import { generationStages } from "../stages.ts";

/** It answers only at multiples of `pollMs`, as a browser does that polls its GPU. */
export async function simulate({ graph, compiled }, { flopsPerMs, bytesPerMs, pollMs }) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const submissionsMs = [];
  let step;
  let busyUntilMs = 0;
  const done = () => {
    const now = performance.now();
    const answerMs = (Math.floor(Math.max(now, busyUntilMs) / pollMs) + 1) * pollMs;
    return new Promise((resolve) => setTimeout(resolve, Math.ceil(answerMs - now)));
  };
  const nothing = () => {};

  function createCommandEncoder() {
    let ms = 0;
    const setPipeline = (launch) => {
      const { bytes = 0, flops = 0 } = launch?.cost?.(step) ?? {};
      ms += Math.max(bytes / bytesPerMs, flops / flopsPerMs);
    };
    const pass = { setPipeline, setBindGroup: nothing, dispatchWorkgroups: nothing, end: nothing };
    return { beginComputePass: () => pass, copyBufferToBuffer: nothing, finish: () => ms };
  }

  const handle = {
    lost: new Promise(nothing),
    pushErrorScope: nothing,
    popErrorScope: async () => null,
    createCommandEncoder,
    createBuffer: ({ label, size }) => ({
      label,
      size,
      mapAsync: done,
      getMappedRange: (_offset, bytes) => new ArrayBuffer(bytes),
      unmap: nothing,
    }),
    queue: {
      writeBuffer({ label }, _offset, contents) {
        if (label === "step") step = { position: contents[0], tokens: contents[1] };
      },
      submit([ms]) {
        submissionsMs.push(ms);
        busyUntilMs = Math.max(performance.now(), busyUntilMs) + ms;
      },
      onSubmittedWorkDone: done,
    },
  };

  const executor = new Executor(new Device(handle, {}, compiled.options.capabilities));
  executor.bind = async (launches) => launches.map((launch) => ({ ...launch, pipeline: launch }));
  compiled.resources.forEach(executor.bufferOf);
  const pacer = Object.assign(new Pacer(), { roundTripMs: pollMs });
  const runner = await generationStages(graph, compiled.options.contextLength).createRunner({
    compiled,
    executor,
    pacer,
  });

  /** Runs `work` to its end, and says how long that took and for how much of it the GPU worked. */
  async function run(work) {
    submissionsMs.length = 0;
    const startMs = performance.now();
    const working = work(runner).then(() => performance.now() - startMs);
    await vi.runAllTimersAsync();
    const ms = await working;
    return { ms, busyShare: submissionsMs.reduce((sum, each) => sum + each) / ms, submissionsMs };
  }
  return run;
}
