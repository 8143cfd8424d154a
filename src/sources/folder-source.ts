/** A model in a folder or a GGUF file on disk. Node only. Each read opens its file anew, so there is nothing to close. */

import { type FileHandle, open, readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { ShaderLMError } from "../error.ts";
import { GGUF_FILE, withGguf } from "./gguf-choice.ts";
import { MAX_SMALL_FILE_BYTES, tooLarge } from "./invalid-file.ts";
import { singleFile } from "./single-file.ts";
import { type Bytes, roomFor, type Source } from "./source.ts";

/** `tag` chooses among a folder's GGUF files. */
export async function openFolderSource(path: string, tag?: string): Promise<Source> {
  const found = await accessFile(path, stat);
  if (!found) {
    throw new ShaderLMError(
      "model-not-found",
      `There is no ${GGUF_FILE.test(path) ? "file" : "folder"} ${path}.`,
    );
  }
  if (found.isDirectory()) return withGguf(folderSource(path), tag);
  const message = `${path} is a file, but not a GGUF file. Pass the folder that holds config.json and the safetensors weights.`;
  const file = singleFile(
    folderSource(dirname(path)),
    basename(path),
    new ShaderLMError("model-not-found", message),
  );
  // A wrong path is an error at once, as a missing one is.
  await file.ggufPaths?.();
  return file;
}

/** Returns undefined if there is no such file. */
async function accessFile<Result>(file: string, action: (file: string) => Promise<Result>) {
  try {
    return await action(file);
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    const kind = code === "EACCES" || code === "EPERM" ? "access-denied" : "invalid-file";
    throw new ShaderLMError(kind, `Could not read ${file}: ${message}.`, { cause });
  }
}

function folderSource(folder: string): Source {
  const access = <Result>(path: string, action: (file: string) => Promise<Result>) =>
    accessFile(join(folder, path), action);
  const list = async (path = "") => (await access(path, (inner) => readdir(inner))) ?? [];
  const sizeOf = (path: string) => access(path, async (file) => (await stat(file)).size);
  const versions = new Map<string, string>();
  /** The image encoder, and a reload after a lost device, use the offsets of a header that was read long before. */
  async function checkUnchanged(path: string, file: FileHandle): Promise<void> {
    const { size, mtimeMs } = await file.stat();
    const version = `${size} ${mtimeMs}`;
    if (version !== (versions.get(path) ?? version))
      throw new Error("it has changed since the model was opened. Load the model again");
    versions.set(path, version);
  }
  async function readExactly(path: string, start: number, target: Bytes): Promise<Bytes> {
    const file = await open(path);
    try {
      await checkUnchanged(path, file);
      if ((await fillFrom(file, start, target)) === target.length) return target;
      throw new Error(`it ends before byte ${start + target.length}`);
    } finally {
      await file.close();
    }
  }
  return {
    name: folder,
    list,
    async listDeep() {
      const names = await list();
      // A subfolder that cannot be read does not make the rest unusable.
      const inside = async (name: string) =>
        (await list(name).catch(() => [])).map((inner) => `${name}/${inner}`);
      return [...names, ...(await Promise.all(names.map(inside))).flat()];
    },
    locate: async (path) => resolve(folder, path),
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
