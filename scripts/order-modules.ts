/**
 * Puts modules that look alike side by side in each chunk of the browser's build. Gzip finds a repetition only within
 * 32 kB, and the order of imports scatters WGSL, and each layer's code, over ten times that.
 */
import { join } from "node:path";
import { normalizePath, type Plugin } from "vite";

const ROOT = normalizePath(join(import.meta.dirname, ".."));

/** A module goes with the first of these that its path has. The rest come last. */
const GROUPS = [
  // Rolldown's helpers must lead, since modules use them without an import.
  "\0rolldown",
  ...[".wgsl", "/kernels/", "/src/graph/", "/src/compiler/", "/src/gpu/", "/src/runtime/"],
  ...["/src/generation/", "/models/", "/src/text/", "/src/tasks/", "/src/checkpoint/", "/src/sources/"],
];

function groupOf(id: string): number {
  const index = GROUPS.findIndex((part) => id.replace(ROOT, "").includes(part));
  return index < 0 ? GROUPS.length : index;
}

/** Sorts `ids` by group, but every module still runs after all that it imports, also through other modules. */
export function orderModules(ids: readonly string[], importsOf: (id: string) => readonly string[]): string[] {
  const seen = new Set<string>();
  function withImports(id: string): string[] {
    if (seen.has(id)) return [];
    seen.add(id);
    return [...importsOf(id).flatMap(withImports), id];
  }
  const sorted = ids.toSorted((a, b) => groupOf(a) - groupOf(b));
  return sorted.flatMap(withImports).filter((id) => ids.includes(id));
}

export const orderedModules: Plugin = {
  name: "ordered-modules",
  enforce: "pre",
  renderChunk(code, { fileName, modules }) {
    const codeOf = (id: string) => modules[id]?.code ?? "";
    const ids = Object.keys(modules).filter(codeOf);
    const ordered = orderModules(ids, (id) => this.getModuleInfo(id)?.importedIds ?? []);
    const [before, after] = [ids, ordered].map((each) => each.map(codeOf).join("\n")) as [string, string];
    if (!code.includes(before)) this.error(`${fileName} does not hold its modules one after another.`);
    return code.replace(before, () => after);
  },
};
