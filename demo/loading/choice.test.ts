import { expect, test, vi } from "vitest";

vi.stubGlobal("location", { search: "" });
const { titleOf } = await import("./choice.ts");

test.each([
  "owner/mine",
  " https://huggingface.co/owner/mine/tree/main ",
  "https://huggingface.co/owner/mine?library=transformers",
  "https://me:secret@mine#secret",
  "https://example.com/mine/?signature=se/cret",
])("%s has the title of its folder", (name) => {
  expect(titleOf({ name })).toBe("mine");
});
