import { ShaderLMError } from "shaderlm";
import { expect, test, vi } from "vitest";

vi.stubGlobal("location", { search: "" });
vi.stubGlobal("navigator", { userAgent: "" });
vi.stubGlobal("addEventListener", () => {});
const { change, requestOptions } = await import("../settings/settings.ts");
const { explain } = await import("./fault.ts");
const { controlNamed } = await import("./controls.ts");

test.each([
  ["context-overflow", "Use a larger contextLength.", "contextLength"],
  ["out-of-memory", "The GPU is out of memory: buffer", "contextLength"],
  ["gpu-error", "The logits are not finite.", "kernels"],
  ["worker-failed", "The worker was ended.", "reload"],
  ["device-lost", "The device was destroyed.", undefined],
  ["template-failed", "Roles must alternate.", "model"],
  ["invalid-request", 'response_format.json_schema.schema has the keyword "if".', "schema"],
  ["invalid-request", "The text has a word too long to encode.", undefined],
])("a reply that fails with %s (%s) leads to %s", (code, detail, control) => {
  const fault = explain(new ShaderLMError(code, detail));
  expect(fault).toEqual({ text: expect.not.stringContaining(detail), code, control, detail });
  expect(controlNamed(fault.control) !== undefined).toBe(control !== undefined);
});

test("a refused system prompt and a schema that is not JSON lead to their fields", async () => {
  change({ systemPrompt: "Be brief.", schema: "{oops" });
  expect(explain(new ShaderLMError("template-failed", "No system role.")).control).toBe("systemPrompt");
  expect(await (async () => requestOptions({}))().catch(explain)).toMatchObject({ control: "schema" });
});

test("a fault holds no secret, and a control of a later release has no link", () => {
  expect(JSON.stringify(explain(new TypeError("https://me:secret@host/a?key=secret")))).not.toContain(
    "secret",
  );
  expect(["microphone", "toString"].map(controlNamed)).toEqual([undefined, undefined]);
});
