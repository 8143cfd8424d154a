/**
 * Each family that sees, as mlx-vlm converts it. SHADERLM_PYTHON names a Python that has
 * e2e/reference/requirements-quantized.txt installed; without it these tests are skipped.
 */
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { errorByDefault, expectReference, FAMILY_NAMES } from "./testing/families.ts";

const PYTHON = process.env.SHADERLM_PYTHON;
/** Eight-bit encoders and int8 activations give about 0.01. The wrong image gives 0.3 or more. */
const MAX_DEFAULT_ERROR = 0.04;

describe.skipIf(!PYTHON)("mlx-vlm's conversion", () => {
  let scratch;
  beforeAll(async () => {
    scratch = await mkdtemp(join(tmpdir(), "shaderlm-"));
  });
  afterAll(() => rm(scratch, { recursive: true }));

  describe.each(FAMILY_NAMES)("of %s", (name) => {
    beforeAll(() => promisify(execFile)(PYTHON, ["e2e/reference/mlx_images.py", scratch, name]));

    test.for([
      ["left as it was", "text"],
      ["quantised", "whole"],
    ])("with the encoder %s gives transformers' logits", async ([, part]) => {
      const folder = join(scratch, name, part);
      const index = await readFile(join(folder, "model.safetensors.index.json"), "utf8");
      expect(/"vision_.*\.scales"/.test(index)).toBe(part === "whole");
      // The other tiers round activations to int8, which would hide a small misreading of the weights.
      const options = { tier: "portable", details: ["low"], quantization: "none" };
      expect(await expectReference(folder, options)).toMatchObject({ weightFormat: "q4" });
    });

    test.for(["text", "whole"])("stays near them with the default options: %s", async (part) => {
      const error = await errorByDefault(join(scratch, name, part));
      expect(error).toBeLessThanOrEqual(MAX_DEFAULT_ERROR);
    });
  });
});
