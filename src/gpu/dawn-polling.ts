/**
 * While any call waits for the GPU, Dawn busy-polls through `setImmediate`, which occupies a CPU core. Dawn
 * has no setting for that, but it looks the function up each time. So while one of its calls or polls runs,
 * `setImmediate` is replaced by a version that polls eagerly for a moment, and then once a millisecond.
 * Generation keeps many milliseconds of work queued, so the GPU does not wait for the slower polls.
 */

/** How long polling stays eager after a call, so that a quick answer is not delayed. */
const EAGER_MS = 0.5;
const POLL_INTERVAL_MS = 1;

/** The calls that may wait for long, or that come just before one that does. */
const WAITING_CALLS = {
  GPUBuffer: ["mapAsync"],
  GPUQueue: ["onSubmittedWorkDone"],
  GPUDevice: ["popErrorScope", "createComputePipelineAsync"],
};

type Method = (...values: unknown[]) => unknown;

/** `classes` are the `globals` of the "webgpu" package. */
export function throttlePolling(classes: object): void {
  let eagerUntilMs = 0;
  let sleeping: { poll: () => void; timer: ReturnType<typeof setTimeout> } | undefined;

  function throttled<Result>(call: () => Result): Result {
    const { setImmediate } = globalThis;
    const schedule = (dawnPoll: () => void) => {
      const poll = () => {
        sleeping = undefined;
        throttled(dawnPoll);
      };
      if (performance.now() < eagerUntilMs) setImmediate(poll);
      else sleeping = { poll, timer: setTimeout(poll, POLL_INTERVAL_MS) };
    };
    Object.assign(globalThis, { setImmediate: schedule });
    try {
      return call();
    } finally {
      globalThis.setImmediate = setImmediate;
    }
  }

  function wake(): void {
    eagerUntilMs = performance.now() + EAGER_MS;
    if (!sleeping) return;
    clearTimeout(sleeping.timer);
    setImmediate(sleeping.poll);
    sleeping = undefined;
  }

  for (const [className, names] of Object.entries(WAITING_CALLS)) {
    const methods: Record<string, Method> = Reflect.get(classes, className).prototype;
    for (const name of names) {
      const original = methods[name] as Method;
      methods[name] = function (...values) {
        wake();
        return throttled(() => original.apply(this, values));
      };
    }
  }
}
