import { expect, test } from "vitest";
import { requestAdapter } from "./adapter.ts";

const gpuThatGives = (answers) => ({ requestAdapter: async () => answers.shift() ?? null });

test("an adapter that comes only at a later request is used", async () => {
  expect(await requestAdapter(gpuThatGives([null, null, "adapter"]))).toBe("adapter");
  await expect(requestAdapter(gpuThatGives([]))).rejects.toMatchObject({ code: "no-webgpu" });
});
