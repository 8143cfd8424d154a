import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../../src/sources/text-files.ts";
import { openPublished, TEST_CACHE } from "../../support/hub-cache.ts";

/** Only the tokenizer's files are fetched, and only once: Granite's weights are gigabytes. */
export async function publishedFiles(id) {
  const cache = join(TEST_CACHE, "tokenizers");
  const path = join(cache, `${id.replace("/", "--")}.json`);
  if (!existsSync(path)) {
    const source = await openPublished(id);
    const names = [
      "tokenizer.json",
      "tokenizer_config.json",
      "special_tokens_map.json",
      "chat_template.jinja",
    ];
    const files = await Promise.all(names.map(async (name) => [name, await readText(source, name)]));
    mkdirSync(cache, { recursive: true });
    writeFileSync(`${path}.partial`, JSON.stringify(Object.fromEntries(files)));
    renameSync(`${path}.partial`, path);
  }
  return JSON.parse(readFileSync(path, "utf8"));
}
