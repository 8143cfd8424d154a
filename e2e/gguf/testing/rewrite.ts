/** Variants of the tiny GGUF files: as other tools write them, and with faults. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { onTestFinished } from "vitest";
import { readHeader } from "../../../src/checkpoint/gguf/header.ts";
import { writeGguf } from "../../../src/checkpoint/gguf/testing/write.ts";
import { openFolderSource } from "../../../src/sources/folder-source.ts";
import { pathOf } from "./fixtures.ts";

/** `change` edits the metadata and the tensors in place, or is an object of keys to set. Undefined removes a key. */
export async function changedGguf(path, change) {
  const contents = readFileSync(path);
  const header = await readHeader(await openFolderSource(path), basename(path));
  const metadata = { ...header.metadata };
  const tensors = Object.fromEntries(
    [...header.tensors].map(([key, { dtype, shape, start, end }]) => [
      key,
      { dtype, shape, bytes: contents.subarray(start, end) },
    ]),
  );
  if (typeof change === "function") change({ metadata, tensors });
  else Object.assign(metadata, change);
  return writeGguf(metadata, tensors);
}

/** The path of a changed copy of a fixture. */
export async function rewritten(name, change) {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "changed.gguf"), await changedGguf(pathOf(name), change));
  return join(folder, "changed.gguf");
}
