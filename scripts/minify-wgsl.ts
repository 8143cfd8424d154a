/**
 * Takes comments and spaces out of WGSL for the browser's build. It keeps what src/gpu/compose.ts reads:
 * each buffer's declaration on its own line, and the first and last lines of a loop to be unrolled.
 */
import { readFile } from "node:fs/promises";
import type { Plugin } from "vite";

const BUFFER = /^var<(uniform|storage)/;
const UNROLL = /^( *)for .* \/\/ unroll$/;

export function minifyWgsl(source: string): string {
  const loopEnds: string[] = [];
  const lines = source.split(/\r?\n/).map((line) => {
    const code = line.replace(/ *\/\/.*/, "");
    const indent = UNROLL.exec(line)?.[1];
    if (indent !== undefined) {
      loopEnds.push(`${indent}}`);
      return `\n${line}\n`;
    }
    if (code === loopEnds.at(-1)) return `\n${loopEnds.pop()}\n`;
    return BUFFER.test(code) ? `\n${code}\n` : squeeze(code);
  });
  return lines.reduce((text, line) => (needsSpace(text.at(-1), line[0]) ? `${text} ${line}` : text + line));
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

export const minifiedWgsl: Plugin = {
  name: "minified-wgsl",
  enforce: "pre",
  async load(id) {
    if (!id.endsWith(".wgsl?raw")) return undefined;
    return `export default ${JSON.stringify(minifyWgsl(await readFile(id.replace("?raw", ""), "utf8")))}`;
  },
};
