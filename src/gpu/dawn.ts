import { ShaderLMError } from "../error.ts";
import { throttlePolling } from "./dawn-polling.ts";

// Dawn aborts the process if this object is collected while a device lives.
let instance: Promise<GPU> | undefined;

/** WebGPU in Node. SHADERLM_DAWN_FLAGS holds extra flags for Dawn, separated by spaces. */
export function dawnGpu(): Promise<GPU> {
  instance ??= import("webgpu").then(
    ({ create, globals }) => {
      throttlePolling(globals);
      return create(process.env.SHADERLM_DAWN_FLAGS?.match(/\S+/g) ?? []);
    },
    (cause) => {
      throw new ShaderLMError("no-webgpu", `The "webgpu" package did not load: ${cause}`, { cause });
    },
  );
  return instance;
}
