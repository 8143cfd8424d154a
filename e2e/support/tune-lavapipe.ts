/** Runs before each test file. A tiny model costs lavapipe little but compiling, which these settings halve. */
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { expect } from "vitest";

const RUNS_REAL_MODELS = /\.large\./;
/** Lavapipe has subgroup matrices only at its full width. */
const NEEDS_MATRICES = /^(self-test|matrix-tier)\./;

const { env } = process;
const file = basename(expect.getState().testPath ?? "");
if (!RUNS_REAL_MODELS.test(file)) {
  env.GALLIVM_PERF ??= "nopt";
  if (!NEEDS_MATRICES.test(file)) {
    env.LP_NATIVE_VECTOR_WIDTH ??= "128";
    // Code for one width must not be taken for another's.
    env.MESA_SHADER_CACHE_DIR = join(env.MESA_SHADER_CACHE_DIR ?? join(homedir(), ".cache"), "lavapipe-128");
  }
}
