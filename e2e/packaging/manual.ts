/** Reads the installed manual, so that tests run its examples as they stand there. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The text under a second-level heading of a page in the package. */
export function section(library, page, heading) {
  const found = readFileSync(join(library, page), "utf8")
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  if (!found) throw new Error(`${page} has no section "${heading}".`);
  return found;
}

export const codeBlocks = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)\\n\`\`\``, "gms"))].map(([, code]) => code);

/** A recipe's files, by their paths under `folder`, and its commands. Each key of `replaced` becomes its value. */
export function recipe(library, heading, { folder = ".", replaced }) {
  let text = section(library, "docs/recipes.md", heading);
  for (const [old, replacement] of Object.entries(replaced)) {
    if (!text.includes(old)) throw new Error(`The recipe "${heading}" has no ${old}.`);
    text = text.replaceAll(old, replacement);
  }
  const files = [...text.matchAll(/^`(\S+)`:\n\n```\w+\n(.*?)\n```/gms)];
  return {
    files: Object.fromEntries(files.map(([, path, code]) => [join(folder, path), code])),
    commands: codeBlocks(text, "sh").flatMap((block) => block.split("\n")),
  };
}
