/** Watches every device of this process for the running test, and makes a chosen call go wrong as real ones do. */
import { onTestFinished } from "vitest";
import { globals } from "webgpu";

const { GPUBuffer, GPUComputePassEncoder, GPUDevice, GPUQueue } = globals;

export function intercept({ prototype }, name, handler) {
  const original = prototype[name];
  prototype[name] = function (...values) {
    return handler(original.bind(this), values, this);
  };
  onTestFinished(() => {
    prototype[name] = original;
  });
}

export function watchGpu() {
  /** For each device that is alive: its buffers, and the error scopes that are open on it. */
  const devices = new Map();
  const stateOf = (device) => {
    if (!devices.has(device)) devices.set(device, { buffers: new Set(), scopes: [] });
    return devices.get(device);
  };
  const ended = new WeakSet();
  const alive = () => [...devices.keys()].filter((device) => !ended.has(device));
  const calls = { allocation: 0, dispatch: 0, write: 0, loss: 0 };
  let planned;
  const strikes = (kind) => {
    const call = calls[kind]++;
    return planned?.kind === kind && (planned.lasts ? call >= planned.call : call === planned.call);
  };

  intercept(GPUDevice, "pushErrorScope", (push, [filter], device) => {
    stateOf(device).scopes.push({ filter });
    push(filter);
  });
  intercept(GPUDevice, "popErrorScope", (pop, _, device) => {
    const { error } = stateOf(device).scopes.pop();
    return pop().then((real) => error ?? real);
  });
  intercept(GPUDevice, "createBuffer", (create, [descriptor], device) => {
    const { buffers, scopes } = stateOf(device);
    const fails = strikes("allocation");
    // A failed allocation gives an invalid buffer, and an error to whoever listens for one.
    if (fails) device.pushErrorScope("validation");
    const buffer = create(fails ? { ...descriptor, usage: 0 } : descriptor);
    if (fails) {
      device.popErrorScope();
      const scope = scopes.findLast(({ filter }) => filter === "out-of-memory");
      if (scope) scope.error = { message: `no room for ${descriptor.label}` };
    }
    buffers.add(buffer);
    return buffer;
  });
  intercept(GPUBuffer, "destroy", (destroy, _, buffer) => {
    for (const { buffers } of devices.values()) buffers.delete(buffer);
    destroy();
  });
  intercept(GPUDevice, "destroy", (destroy, _, device) => {
    ended.add(device);
    destroy();
  });
  intercept(GPUComputePassEncoder, "dispatchWorkgroups", (dispatch, grid) =>
    dispatch(...(strikes("dispatch") ? [2 ** 31] : grid)),
  );
  intercept(GPUQueue, "writeBuffer", (write, [buffer, offset, ...rest]) =>
    write(buffer, strikes("write") ? buffer.size : offset, ...rest),
  );
  intercept(GPUQueue, "submit", (submit, values) => {
    if (strikes("loss")) for (const device of alive()) device.destroy();
    submit(...values);
  });

  return {
    /** How many calls of each kind were made. A loss strikes at a submission. */
    calls,
    /** Lets `skipped` calls of that kind pass, and fails the next, or all later ones if it `lasts`. Without a kind, nothing will fail. */
    fail(kind, skipped = 0, { lasts = false } = {}) {
      planned = kind && { kind, lasts, call: calls[kind] + skipped };
    },
    /** Changes the code of every shader from now on. */
    miscompile(change) {
      intercept(GPUDevice, "createShaderModule", (create, [{ label, code }]) =>
        create({ label, code: change(code) }),
      );
    },
    liveBytes: () =>
      alive()
        .flatMap((device) => [...stateOf(device).buffers])
        .reduce((sum, { size }) => sum + size, 0),
  };
}
