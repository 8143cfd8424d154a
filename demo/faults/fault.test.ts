import { ShaderLMError } from "shaderlm";
import { expect, test, vi } from "vitest";

vi.stubGlobal("location", { search: "" });
vi.stubGlobal("navigator", { userAgent: "" });
vi.stubGlobal("addEventListener", () => {});
const { change, replySchema } = await import("../settings/settings.ts");
const { accessToken } = await import("../loading/choice.ts");
const { explain, explainLoad } = await import("./fault.ts");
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

const SIGNED = { name: "https://host/model/?signature=1" };

test.each([
  [SIGNED, "access-denied", "host refuses access to config.json (HTTP 403).", "source", "expired"],
  [SIGNED, "model-not-found", "host has no config.json.", "source", "expired"],
  [{ name: "a/b" }, "access-denied", "host refuses access to a/b (HTTP 403).", "accessToken", "Your access"],
  [{ name: "https://hf.co/a/b" }, "access-denied", "a/b is gated.", "accessToken", "Your access"],
  [{ name: "a/b" }, "invalid-option", "hubUrl must be an http or https URL", "publicHub", "mirror"],
  [{ name: "a", files: [] }, "invalid-option", "The files are of several models", "folder", "several"],
  [{ name: "a", files: [] }, "model-not-found", "There is no config.json.", "folder", "Open a folder"],
])(
  "with a token typed, a load of %j that fails with %s (%s) leads to %s",
  (choice, code, detail, control, words) => {
    accessToken.value = "hf_token";
    const fault = explainLoad(new ShaderLMError(code, detail), choice);
    expect(fault).toMatchObject({ control, text: expect.stringContaining(words) });
  },
);

test("a refused system prompt and a schema that is not JSON lead to their fields", async () => {
  change({ systemPrompt: "Be brief.", schema: "{oops" });
  expect(explain(new ShaderLMError("template-failed", "No system role.")).control).toBe("systemPrompt");
  expect(await (async () => replySchema())().catch(explain)).toMatchObject({ control: "schema" });
});

test("a fault holds no secret, and a control of a later release has no link", () => {
  expect(JSON.stringify(explain(new TypeError("https://me:secret@host/a?key=secret")))).not.toContain(
    "secret",
  );
  expect(["microphone", "toString"].map(controlNamed)).toEqual([undefined, undefined]);
});
