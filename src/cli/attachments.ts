/** The pictures of `shaderlm chat`: from a path to a content part. */
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";
import { ShaderLMError } from "../error.ts";
import { MAX_IMAGES } from "../openai/chat-request.ts";
import type { ChatCompletionRequest, ImagePart } from "../openai/completion-types.ts";
import { BadImage, naming } from "../tasks/chat/images/files/bad-image.ts";
import { checkFileBytes } from "../tasks/chat/images/files/limits.ts";
import { nodeImages } from "../tasks/chat/images/files/node-images.ts";
import { MAX_REQUEST_BYTES } from "../tasks/chat/images/files/read-all.ts";

type Messages = ChatCompletionRequest["messages"];

const URL_START = /^(https?|data):/i;

/** Decodes the picture once, so that a bad one never enters the conversation. */
export async function attachFile(
  location: string,
  signal = new AbortController().signal,
): Promise<ImagePart> {
  const images = nodeImages();
  const isUrl = URL_START.test(location);
  const name = isUrl ? "The image" : location;
  const source = isUrl ? location : await naming(name, () => blobAt(location));
  const file = await images.read(source, { name, signal });
  await images.decode(file);
  // The bytes are kept, since every later turn reads them again and the file may change.
  return { type: "image_url", image_url: { url: new Blob([file.contents as Uint8Array<ArrayBuffer>]) } };
}

/** Takes one path as it is, or several with the quotes and escapes that a terminal gives to dropped files. */
export async function attachTyped(text: string, signal?: AbortSignal): Promise<ImagePart[]> {
  if (!text) throw new ShaderLMError("invalid-request", "Name a file, as in: /image photo.jpg");
  const words = wordsOf(text, process.platform);
  const [first = ""] = words;
  const isFirstWhole = URL_START.test(first) || existsSync(pathOf(first));
  const isOnePath = existsSync(pathOf(text)) || (words.length > 1 && !isFirstWhole);
  return Promise.all((isOnePath ? [text] : words).map((location) => attachFile(location, signal)));
}

/** Drops the oldest turns until the pictures are within a request's limits, which the engine checks before it truncates. */
export function withinImageLimits(messages: Messages): Messages {
  const kept = [...messages];
  const firstTurn = kept.findIndex(({ role }) => role === "user");
  while (kept.length > firstTurn + 1 && !fitsInRequest(kept)) kept.splice(firstTurn, 2);
  return kept;
}

function fitsInRequest(messages: Messages): boolean {
  const sizes = messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .flatMap((part) => (part.type === "image_url" ? (part.image_url.url as Blob).size : []));
  return sizes.length <= MAX_IMAGES && sizes.reduce((sum, size) => sum + size, 0) <= MAX_REQUEST_BYTES;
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
