/**
 * Rolldown names a chunk's exports before the minifier names its variables, so a chunk ends in `export{Xe as a,…}`.
 * This exports the variables under their own names, and mends the chunks that import them.
 */
import type { Plugin } from "vite";

type Chunks = ReadonlyMap<string, string>;

const EXPORTS = /export\{([^}]*)\};?\s*$/;

/** `a as b,c` gives `[["a", "b"], ["c", "c"]]`. */
function readList(list: string): [string, string][] {
  return list.split(",").map((item) => {
    const [from = "", to = from] = item.split(" as ");
    return [from, to];
  });
}

/** The new code of `chunks`, by file name. If one imports `fileName` on demand or as a namespace, all stay as they are. */
export function unaliasExports(chunks: Chunks, fileName: string): Chunks {
  const exported = readList(EXPORTS.exec(chunks.get(fileName) ?? "")?.[1] ?? "");
  const variables = new Map(exported.map(([variable, alias]) => [alias, variable]));
  const path = `./${fileName}`.replaceAll(".", "\\.");
  const imports = new RegExp(String.raw`(?<=(?:import|export)\{)[^{}]+(?=\}from"${path}")`, "g");
  const otherUse = new RegExp(String.raw`(?<!\}from|import)["'\`]${path}["'\`]`);
  if ([...chunks.values()].some((code) => otherUse.test(code))) return chunks;
  const anyImport = new RegExp(String.raw`(?:from|import\()\s*["'\`](?:\.\./)*\.?${path}["'\`]`, "g");
  for (const [name, code] of chunks)
    if (code.match(anyImport)?.length !== code.match(imports)?.length)
      throw new Error(`${name} imports ${fileName} in a form that cannot be mended.`);

  function mend(list: string): string {
    const items = readList(list).map(([alias, name]) => {
      if (!variables.has(alias)) throw new Error(`${fileName} does not export ${alias}.`);
      return `${variables.get(alias)} as ${name}`;
    });
    return items.join();
  }

  return new Map(
    [...chunks].map(([name, code]) => {
      if (name !== fileName) return [name, code.replace(imports, mend)];
      return [name, code.replace(EXPORTS, () => `export{${[...new Set(variables.values())]}};`)];
    }),
  );
}

/** `fileNames` are chunks that only other chunks import: an entry's exports are public. */
export function unaliasedExports(fileNames: readonly string[]): Plugin {
  return {
    name: "unaliased-exports",
    generateBundle(_options, bundle) {
      const chunks = Object.values(bundle).filter((file) => file.type === "chunk");
      const original: Chunks = new Map(chunks.map(({ fileName, code }) => [fileName, code]));
      const mended = fileNames.reduce(unaliasExports, original);
      for (const chunk of chunks) chunk.code = mended.get(chunk.fileName) as string;
    },
  };
}
