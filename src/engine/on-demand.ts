import { ShaderLMError } from "../error.ts";

/** Runs an entry point's `import()`, and gives its failure a code. */
export async function onDemand<Module>(load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    throw "ServiceWorkerGlobalScope" in globalThis
      ? new ShaderLMError("worker-failed", 'A service worker must use "shaderlm/service-worker".', {
          cause,
        })
      : new ShaderLMError("download-failed", `The library's code did not load: ${cause}`, { cause });
  }
}
