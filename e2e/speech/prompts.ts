/** Real recordings of up to 86 seconds, with transcripts: the Asterisk project's telephone prompts, as Debian packs them. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { TEST_CACHE } from "../support/hub-cache.ts";
import { madeOnce } from "../support/made-once.ts";

const POOL = "http://deb.debian.org/debian/pool/main/a/asterisk-core-sounds";

export const PROMPTS = join(TEST_CACHE, "asterisk");

/** Fills a language's folder, once, with its WAV files and `transcripts.txt`. It needs `ar` and `tar`. */
export async function cachePrompts(language: string): Promise<void> {
  const target = join(PROMPTS, language);
  if (existsSync(target)) return;
  const name = `asterisk-core-sounds-${language}`;
  const packages = await Promise.all([name, `${name}-wav`].map(fetchPackage));
  madeOnce(target, (scratch) => {
    for (const bytes of packages) {
      writeFileSync(join(scratch, "package.deb"), bytes);
      execFileSync("ar", ["x", "package.deb"], { cwd: scratch });
      execFileSync("tar", ["-xf", "data.tar.xz"], { cwd: scratch });
    }
    const voices = join(scratch, "usr/share/asterisk/sounds");
    const voice = join(voices, readdirSync(voices).find((each) => /^\w+_f_/.test(each)) ?? "");
    const transcripts = readFileSync(join(scratch, `usr/share/doc/${name}/core-sounds-${language}.txt.gz`));
    writeFileSync(join(voice, "transcripts.txt"), gunzipSync(transcripts));
    return voice;
  });
}

async function fetchPackage(name: string): Promise<Buffer> {
  const response = await fetch(`${POOL}/${name}_1.6.1-1_all.deb`);
  if (!response.ok) throw new Error(`${response.url} gave ${response.status}.`);
  return Buffer.from(await response.arrayBuffer());
}
