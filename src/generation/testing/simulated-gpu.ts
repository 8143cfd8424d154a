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
  let chunk;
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
      const { bytes = 0, flops = 0 } =
        launch?.cost?.(launch.rows ? { position: 512, tokens: launch.rows } : chunk) ?? {};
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
      destroy: nothing,
    }),
    queue: {
      writeBuffer({ label }, offset, contents) {
        if (label === "step" && offset === 0) chunk = { position: contents[0], tokens: contents[8] };
      },
      submit([ms]) {
        submissionsMs.push(ms);
        busyUntilMs = Math.max(performance.now(), busyUntilMs) + ms;
      },
      onSubmittedWorkDone: done,
    },
  };

  // As a software GPU it skips the self-test, which it could not pass.
  const executor = new Executor(new Device(handle, {}, { ...compiled.options.capabilities, software: true }));
  executor.bind = async (launches) => {
    const rows = launches.some(({ name }) => name.startsWith("attention-decode")) ? 1 : 0;
    return launches.map((launch) => ({ ...launch, pipeline: { ...launch, rows } }));
  };
  compiled.resources.forEach(executor.bufferOf);
  const pacer = Object.assign(new Pacer(), { roundTripMs: pollMs });
  const runner = await generationStages(graph, compiled.options.contextLength).createRunner({
    compiled,
    executor,
    pacer,
    limits: { speculation: false },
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
