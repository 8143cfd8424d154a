/** Real recordings of up to 86 seconds, with transcripts: the Asterisk project's telephone prompts, as Debian packs them. */
import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { TEST_CACHE } from "../support/hub-cache.ts";

const POOL = "http://deb.debian.org/debian/pool/main/a/asterisk-core-sounds";

export const PROMPTS = join(TEST_CACHE, "asterisk");

/** Fills a language's folder, once, with its WAV files and `transcripts.txt`. It needs `ar` and `tar`. */
export async function cachePrompts(language: string): Promise<void> {
  const target = join(PROMPTS, language);
  if (existsSync(target)) return;
  mkdirSync(PROMPTS, { recursive: true });
  const scratch = mkdtempSync(`${target}.partial-`);
  const name = `asterisk-core-sounds-${language}`;
  try {
    for (const each of [name, `${name}-wav`]) {
      const response = await fetch(`${POOL}/${each}_1.6.1-1_all.deb`);
      if (!response.ok) throw new Error(`${response.url} gave ${response.status}.`);
      writeFileSync(join(scratch, "package.deb"), Buffer.from(await response.arrayBuffer()));
      execFileSync("ar", ["x", "package.deb"], { cwd: scratch });
      execFileSync("tar", ["-xf", "data.tar.xz"], { cwd: scratch });
    }
    const voices = join(scratch, "usr/share/asterisk/sounds");
    const voice = join(voices, readdirSync(voices).find((each) => /^\w+_f_/.test(each)) ?? "");
    const transcripts = readFileSync(join(scratch, `usr/share/doc/${name}/core-sounds-${language}.txt.gz`));
    writeFileSync(join(voice, "transcripts.txt"), gunzipSync(transcripts));
    renameSync(voice, target);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
