import { defineConfig } from "vitest/config";

const MINUTE_MS = 60_000;

// `--mode large` runs the tests that download gigabytes, and only those.
export default defineConfig(({ mode }) => {
  const large = mode === "large";
  // A software GPU takes minutes where a real one takes seconds. These limits only end a hang.
  const timeoutMs = (large ? 60 : 10) * MINUTE_MS;
  return {
    test: {
      include: [`{src,kernels,models,demo,e2e,bench}/**/*${large ? ".large" : ""}.test.ts`],
      exclude: ["**/node_modules/**", ...(large ? [] : ["**/*.large.test.ts"])],
      globalSetup: "e2e/support/gpu-setup.ts",
      // Dawn is a native addon, which needs a process of its own rather than a thread.
      pool: "forks",
      // A software GPU fills every core from one process; the second hides the first's single-threaded parts.
      maxWorkers: large ? 1 : 2,
      testTimeout: timeoutMs,
      hookTimeout: timeoutMs,
    },
  };
});
