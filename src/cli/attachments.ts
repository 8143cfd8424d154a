/** The pictures of `shaderlm chat`: from a path to a content part. */
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";
import { ShaderLMError } from "../error.ts";
import type { ImagePart } from "../openai/completion-types.ts";
import { BadImage, naming } from "../tasks/chat/images/files/bad-image.ts";
import { checkFileBytes } from "../tasks/chat/images/files/limits.ts";
import { nodeImages } from "../tasks/chat/images/files/node-images.ts";

/** Decodes the picture once, so that a bad one never enters the conversation. */
export async function attachFile(location: string): Promise<ImagePart> {
  const images = nodeImages();
  const isUrl = /^(https?|data):/i.test(location);
  const name = isUrl ? "The image" : location;
  const source = isUrl ? location : await naming(name, () => blobAt(location));
  const file = await images.read(source, { name, signal: new AbortController().signal });
  await images.decode(file);
  // The bytes are kept, since every later turn reads them again and the file may change.
  return { type: "image_url", image_url: { url: new Blob([file.contents as Uint8Array<ArrayBuffer>]) } };
}

/** Takes one path as it is, or several with the quotes and escapes that a terminal gives to dropped files. */
export async function attachTyped(text: string): Promise<ImagePart[]> {
  if (!text) throw new ShaderLMError("invalid-request", "Name a file, as in: /image photo.jpg");
  const words = wordsOf(text, process.platform);
  const isOnePath = existsSync(pathOf(text)) || (words.length > 1 && !existsSync(pathOf(words[0] ?? "")));
  return Promise.all((isOnePath ? [text] : words).map(attachFile));
}

/** On Windows a backslash separates folders, and escapes nothing. */
export function wordsOf(text: string, platform: NodeJS.Platform): string[] {
  const [quoted, unquoted] =
    platform === "win32" ? [/'([^']*)'|"([^"]*)"/g, "$1$2"] : [/'([^']*)'|"([^"]*)"|\\(.)/g, "$1$2$3"];
  const words = text.match(new RegExp(`(?:${quoted.source}|\\S)+`, "g")) ?? [];
  return words.map((word) => word.replace(quoted, unquoted));
}

function pathOf(text: string): string {
  try {
    return fileURLToPath(text);
  } catch {
    return text.replace(/^~(?=[/\\])/, homedir);
  }
}

async function blobAt(location: string): Promise<Blob> {
  const path = pathOf(location);
  const unreadable = (cause: NodeJS.ErrnoException): never => {
    throw new BadImage(cause.code === "ENOENT" ? "does not exist." : `could not be read (${cause.code}).`, {
      cause,
    });
  };
  const found = await stat(path).catch(unreadable);
  if (!found.isFile()) throw new BadImage("is not a file.");
  checkFileBytes(found.size);
  return new Blob([await readFile(path).catch(unreadable)]);
}
