import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";

/** `make` works in a scratch folder and returns what becomes `target`, so that a run that is cut leaves no half of it. */
export function madeOnce(target: string, make: (scratch: string) => string): string {
  if (existsSync(target)) return target;
  console.log(`Making ${target}`);
  mkdirSync(dirname(target), { recursive: true });
  const scratch = mkdtempSync(`${target}.partial-`);
  try {
    const made = make(scratch);
    if (!existsSync(target)) renameSync(made, target);
  } finally {
    rmSync(scratch, { recursive: true });
  }
  return target;
}
