/** A model in a folder on disk. Node only. Each read opens its file anew, so there is nothing to close. */

import { type FileHandle, open, readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { ShaderLMError } from "../error.ts";
import { MAX_SMALL_FILE_BYTES, tooLarge } from "./invalid-file.ts";
import { type Bytes, roomFor, type Source } from "./source.ts";

export async function openFolderSource(folder: string): Promise<Source> {
  /** Returns undefined if there is no such file. */
  async function access<Result>(path: string, action: (file: string) => Promise<Result>) {
    const file = join(folder, path);
    try {
      return await action(file);
    } catch (cause) {
      const { code, message } = cause as NodeJS.ErrnoException;
      if (code === "ENOENT" || code === "ENOTDIR") return undefined;
      const kind = code === "EACCES" || code === "EPERM" ? "access-denied" : "invalid-file";
      throw new ShaderLMError(kind, `Could not read ${file}: ${message}.`, { cause });
    }
  }

  const found = await access("", stat);
  if (!found) throw new ShaderLMError("model-not-found", `There is no folder ${folder}.`);
  if (!found.isDirectory()) {
    throw new ShaderLMError(
      "model-not-found",
      `${folder} is a file. Pass the folder that holds config.json and the safetensors weights.`,
    );
  }

  const sizeOf = (path: string) => access(path, async (file) => (await stat(file)).size);
  return {
    name: folder,
    list: async () => (await access("", (path) => readdir(path))) ?? [],
    sizeOf,
    async readFile(path) {
      if (((await sizeOf(path)) ?? 0) > MAX_SMALL_FILE_BYTES) throw tooLarge({ name: folder }, path);
      return access(path, async (file) => new Uint8Array(await readFile(file)));
    },
    async readRange(path, start, end, into) {
      const bytes = await access(path, (file) => readExactly(file, start, roomFor(end - start, into)));
      if (!bytes) throw new ShaderLMError("model-not-found", `${folder} has no ${path}.`);
      return bytes;
    },
  };
}

/** Fills `target` from `start` on, as far as the file goes, and returns the count of bytes. */
export async function fillFrom(file: FileHandle, start: number, target: Bytes): Promise<number> {
  let filled = 0;
  while (filled < target.length) {
    const { bytesRead } = await file.read(target, filled, target.length - filled, start + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return filled;
}

async function readExactly(path: string, start: number, target: Bytes): Promise<Bytes> {
  const file = await open(path);
  try {
    if ((await fillFrom(file, start, target)) === target.length) return target;
    throw new Error(`it ends before byte ${start + target.length}`);
  } finally {
    await file.close();
  }
}
