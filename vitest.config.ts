import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const MINUTE_MS = 60_000;

/**
 * The accuracy tests start first. They are the longest, and on a software GPU they compile, on one core,
 * the pipelines that the others then find in the driver's cache.
 */
class AccuracyFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => (moduleId.includes("e2e/accuracy") ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

// `--mode large` adds the files named *.large.test.ts and the tests tagged "large": they are slow, or download gigabytes.
export default defineConfig(({ mode }) => {
  const large = mode === "large";
  // A software GPU takes minutes where a real one takes seconds. These limits only end a hang.
  const timeoutMs = (large ? 60 : 10) * MINUTE_MS;
  return {
    test: {
      include: ["{src,kernels,models,demo,e2e,bench}/**/*.test.ts"],
      exclude: ["**/node_modules/**", ...(large ? [] : ["**/*.large.test.ts"])],
      tags: [{ name: "large" }],
      tagsFilter: large ? undefined : ["!large"],
      // No test may touch the user's own download cache.
      env: { SHADERLM_CACHE: join(tmpdir(), `shaderlm-cache-${process.pid}`) },
      setupFiles: "e2e/support/tune-lavapipe.ts",
      globalSetup: "e2e/support/gpu-setup.ts",
      // Dawn is a native addon, which needs a process of its own rather than a thread.
      pool: "forks",
      // A software GPU fills every core from one process; the second hides the first's single-threaded parts.
      maxWorkers: large ? 1 : 2,
      sequence: { sequencer: AccuracyFirst },
      testTimeout: timeoutMs,
      hookTimeout: timeoutMs,
    },
  };
});
