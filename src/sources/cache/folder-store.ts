/** The cache in Node: a folder on disk. A file appears by renaming, so processes need no locks. */
import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fillFrom } from "../folder-source.ts";
import { FORMAT_FOLDER, type Store, TEMPORARY_SUFFIX } from "./store.ts";

export function defaultCacheFolder(): string {
  const { SHADERLM_CACHE, XDG_CACHE_HOME } = process.env;
  return SHADERLM_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "shaderlm");
}

export async function openFolderStore(cacheFolder = defaultCacheFolder()): Promise<Store> {
  const pathOf = (folder = "", name = "") => join(cacheFolder, FORMAT_FOLDER, folder, name);
  return {
    list: async (folder) => (await readdir(pathOf(folder)).catch(ignoreAbsence)) ?? [],
    // Mode 0700 keeps gated models from the machine's other users.
    create: async (folder) => void (await mkdir(pathOf(folder), { recursive: true, mode: 0o700 })),
    async read(folder, name, offset, into) {
      const file = await open(pathOf(folder, name)).catch(ignoreAbsence);
      try {
        if (file) await fillFrom(file, offset, into);
        return (await file?.stat())?.size;
      } finally {
        await file?.close();
      }
    },
    async write(folder, name, bytes) {
      if (bytes.length === 0) return writeFile(pathOf(folder, name), bytes);
      const temporary = pathOf(folder, `${name}.${randomUUID()}${TEMPORARY_SUFFIX}`);
      const replace = async () => {
        await writeFile(temporary, bytes, { flush: true });
        await rename(temporary, pathOf(folder, name));
      };
      try {
        // Another process may take the file for a dead writer's, and remove it.
        await replace().catch((error) => ignoreAbsence(error) ?? replace());
      } finally {
        await rm(temporary, { force: true });
      }
    },
    remove: (folder, name) => rm(pathOf(folder, name), { recursive: true, force: true, maxRetries: 3 }),
  };
}

function ignoreAbsence(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
  return undefined;
}
