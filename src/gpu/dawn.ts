import { ShaderLMError } from "../error.ts";
import { throttlePolling } from "./dawn-polling.ts";

// Dawn aborts the process if this object is collected while a device lives.
let instance: Promise<GPU> | undefined;

/** WebGPU in Node. SHADERLM_DAWN_FLAGS holds extra flags for Dawn, separated by spaces. */
export function dawnGpu(): Promise<GPU> {
  // The comments keep a bundler that builds for a server, as Next.js does, away from native code.
  instance ??= import(/* webpackIgnore: true */ /* @vite-ignore */ "webgpu").then(
    ({ create, globals }) => {
      throttlePolling(globals);
      return create(process.env.SHADERLM_DAWN_FLAGS?.match(/\S+/g) ?? []);
    },
    (cause) => {
      const remedy = 'It is an optional dependency: "npm install --include=optional" adds it.';
      throw new ShaderLMError(
        "no-webgpu",
        `Node needs the "webgpu" package, which did not load (${cause}). ${remedy}`,
        {
          cause,
        },
      );
    },
  );
  return instance;
}
