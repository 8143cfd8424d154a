/** What the command lines of all the benchmarks share. */
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** This code runs from bench/dist. */
export const BENCH_FOLDER = fileURLToPath(new URL(/* @vite-ignore */ "..", import.meta.url));

/** The folders that a benchmark's page loads its own code and shaderlm from, for `startServer`. */
export const BUILT_FOLDERS = { bench: join(BENCH_FOLDER, "dist"), library: join(BENCH_FOLDER, "..", "dist") };

/** For `parseArgs`: an option that takes a value, and one that takes none. */
export const text = (fallback: string) => ({ type: "string", default: fallback }) as const;
export const flag = { type: "boolean", default: false } as const;
