/** A model in a folder on disk. Node only. Each read opens its file anew, so there is nothing to close. */

import { open, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { ShaderLMError } from "../error.ts";
import type { Source } from "./source.ts";

export async function openFolderSource(folder: string): Promise<Source> {
  /** Gives undefined if there is no such file. */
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
      `${folder} is a file. Pass the folder that holds config.json.`,
    );
  }

  return {
    name: folder,
    readFile: (path) => access(path, async (file) => new Uint8Array(await readFile(file))),
    sizeOf: (path) => access(path, async (file) => (await stat(file)).size),
    async readRange(path, start, end) {
      const bytes = await access(path, (file) => readExactly(file, start, end));
      if (!bytes) throw new ShaderLMError("model-not-found", `${folder} has no ${path}.`);
      return bytes;
    },
  };
}

async function readExactly(file: string, start: number, end: number): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(end - start);
  const handle = await open(file);
  try {
    for (let filled = 0; filled < bytes.length; ) {
      const { bytesRead } = await handle.read(bytes, filled, bytes.length - filled, start + filled);
      if (bytesRead === 0) throw new Error(`it ends before byte ${end}`);
      filled += bytesRead;
    }
    return bytes;
  } finally {
    await handle.close();
  }
}
