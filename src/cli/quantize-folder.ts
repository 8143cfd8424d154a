/** The folder that `shaderlm quantize` writes. It appears whole or not at all, and replaces only a model. */
import { mkdir, mkdtemp, readdir, realpath, rename, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { usageError } from "./arguments.ts";
import type { QuantizeOptions } from "./quantize-write.ts";

/** Lets `fill` write into a new folder, which then takes the path `place`. */
export async function writeFolder<Result>(
  place: string,
  options: QuantizeOptions,
  fill: (folder: string) => Promise<Result>,
): Promise<Result> {
  // The copy is written beside the folder, since only a rename within one file system is atomic.
  await mkdir(dirname(place), { recursive: true });
  const work = await mkdtemp(`${place}.partial-`);
  const [fresh, old] = [join(work, "new"), join(work, "old")];
  try {
    await mkdir(fresh);
    const result = await fill(fresh);
    options.signal?.throwIfAborted();
    const replaces = await isOccupied(place, options);
    await (replaces ? rename(place, old) : rmdir(place).catch(() => {}));
    await rename(fresh, place).catch(async (error) => {
      if (replaces) await rename(old, place);
      throw error;
    });
    return result;
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

export const placeOf = (folder: string): Promise<string> => realpath(folder).catch(() => resolve(folder));

/** Whether the folder holds a model that may be replaced. Anything else that is in the way is refused. */
export async function isOccupied(place: string, { overwrite }: QuantizeOptions): Promise<boolean> {
  const found = await stat(place).catch(() => undefined);
  if (found && !found.isDirectory()) throw usageError(`${place} is a file, not a folder.`);
  const names = found ? await readdir(place) : [];
  if (names.length === 0) return false;
  if (!names.includes("config.json") || !names.some((name) => name.endsWith(".safetensors"))) {
    throw usageError(`${place} holds other files than a model's. Name a new or an empty folder.`);
  }
  if (!overwrite) throw usageError(`${place} holds a model already. Pass --overwrite to replace it.`);
  return true;
}
