import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { onTestFinished } from "vitest";

type Json = Record<string, unknown>;
/** A file's new JSON, a function of its old JSON, or undefined to remove it. */
type Change = object | undefined | ((old: Json) => object);

/** A copy of a model's folder for the running test, with some files changed. */
export function changedCopy(
  original: string,
  changes: Record<string, Change> = {},
  name = basename(original),
): string {
  const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const folder = join(scratch, name);
  cpSync(original, folder, { recursive: true });
  for (const [file, change] of Object.entries(changes)) {
    const path = join(folder, file);
    const value = typeof change === "function" ? change(JSON.parse(readFileSync(path, "utf8"))) : change;
    mkdirSync(dirname(path), { recursive: true });
    if (value) writeFileSync(path, JSON.stringify(value));
    else rmSync(path);
  }
  return folder;
}
