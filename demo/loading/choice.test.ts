import { expect, test, vi } from "vitest";

vi.stubGlobal("location", { search: "" });
const { keyOf, titleOf } = await import("./choice.ts");

test.each([
  "owner/mine",
  " https://huggingface.co/owner/mine/tree/main ",
  "https://huggingface.co/owner/mine?library=transformers",
  "https://me:secret@mine#secret",
  "https://example.com/mine/?signature=se/cret",
])("%s has the title of its folder", (name) => {
  expect(titleOf({ name })).toBe("mine");
});

test("a model has one key, however it is spelt, and shares it with no other", () => {
  const hubUrl = "https://mirror.example/";
  const models = [
    ["a/model", " a/model/", "hf.co/a/model", "https://huggingface.co/a/model/tree/main?library=x"],
    [
      { name: "a/model", revision: "refs/pr/1" },
      "https://huggingface.co/a/model/blob/refs%2Fpr%2F1/README.md",
    ],
    [
      { name: "a/model", hubUrl },
      { name: `${hubUrl}a/model`, hubUrl },
      { name: "hf.co/a/model", hubUrl },
    ],
    ["https://huggingface.co/a/model/tree/main/small/", "hf.co/a/model/resolve/main/small/config.json"],
    ["https://host/a/model/", "https://host/a/model?signature=1", "https://host/a/model/config.json"],
  ];
  const keys = models.flatMap((spellings) => [
    ...new Set(spellings.map((name) => keyOf(typeof name === "string" ? { name } : name))),
  ]);
  expect(keys).toHaveLength(models.length);
  expect(new Set(keys).size).toBe(models.length);
});
