/**
 * Takes comments, spaces and long names out of WGSL for the browser's build. It keeps what src/gpu/compose.ts reads:
 * each buffer's declaration on its own line, and the first and last lines of a loop to be unrolled.
 */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Plugin } from "vite";
import { shortenLocalNames, shortModuleNames } from "./shorten-wgsl-names.ts";

const ROOT = join(import.meta.dirname, "..");
const FOLDERS = ["kernels", "models", "src"];
const TEST_FILE = /\btesting\b|(\.test|cases)\.ts$/;
const BUFFER = /^var<(uniform|storage)/;
const UNROLL = /^( *)for .* \/\/ unroll$/;

export function minifyWgsl(source: string): string {
  const loopEnds: string[] = [];
  const lines = source.split(/\r?\n/).map((line) => {
    const code = line.replace(/ *\/\/.*/, "");
    const indent = UNROLL.exec(line)?.[1];
    if (indent !== undefined) {
      // A loop's first and last lines are paired by their indent, for which a space a level is enough.
      loopEnds.push(`${indent}}`);
      return `\n${" ".repeat(loopEnds.length)}${squeeze(code)}// unroll\n`;
    }
    if (code === loopEnds.at(-1)) {
      const end = `\n${" ".repeat(loopEnds.length)}}\n`;
      loopEnds.pop();
      return end;
    }
    return BUFFER.test(code) ? `\n${squeeze(code)}\n` : squeeze(code);
  });
  return lines
    .reduce((text, line) => (needsSpace(text.at(-1), line[0]) ? `${text} ${line}` : text + line))
    .replaceAll("\n\n", "\n");
}

function squeeze(code: string): string {
  return code
    .trim()
    .replace(/ +/g, (spaces, at: number, text: string) =>
      needsSpace(text[at - 1], text[at + spaces.length]) ? " " : "",
    );
}

/** Two words would join into one, and so would two operators: `a - -b`, `array<f32> = b`. */
function needsSpace(before = "", after = ""): boolean {
  return /^(\w\w|[-+*/%&|^<>=!]{2})$/.test(before + after);
}

/** The text of the library's files with this extension. */
function readSources(extension: string): string {
  const paths = FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  return paths
    .filter((path) => path.endsWith(extension) && !TEST_FILE.test(path))
    .sort()
    .map((path) => readFileSync(join(ROOT, path), "utf8"))
    .join("\n");
}

export function minifiedWgsl(): Plugin {
  const shortNames = shortModuleNames(readSources(".wgsl"), readSources(".ts"));
  const shorten = (code: string) => code.replace(/\w+/g, (word) => shortNames.get(word) ?? word);
  return {
    name: "minified-wgsl",
    enforce: "pre",
    load(id) {
      if (!id.endsWith(".wgsl?raw")) return undefined;
      const source = shortenLocalNames(readFileSync(id.replace("?raw", ""), "utf8"));
      return `export default ${JSON.stringify(minifyWgsl(shorten(source)))}`;
    },
    transform: (code, id) => (id.endsWith(".ts") ? shorten(code) : undefined),
  };
}
