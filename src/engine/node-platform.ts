/** Node's platform: WebGPU is Dawn, and a model may be a folder or a file on disk. */
import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";
import { ShaderLMError } from "../error.ts";
import { dawnGpu } from "../gpu/dawn.ts";
import { openFolderStore } from "../sources/cache/folder-store.ts";
import { openFolderSource } from "../sources/folder-source.ts";
import { GGUF_FILE } from "../sources/gguf-choice.ts";
import type { ReaderSettings } from "../tasks/chat/images/files/reader.ts";
import { openOverPort } from "../worker/port-client.ts";
import { loadOn } from "./load.ts";
import type { EngineOptions, ModelSource } from "./load-types.ts";
import { readOptions } from "./options.ts";
import type { Platform } from "./platform.ts";
import { startEngine } from "./start.ts";
import type { Engine } from "./types.ts";

/** Begins with a dot, a slash or a drive letter, as no Hub id does. */
const PATH = /^(?:[./\\]|[a-z]:[/\\])/i;
/** Has no colon, and not the one slash of a Hub id, whose name may end in .gguf too. A link begins with its host. */
const GGUF_PATH = /^(?!(www\.)?(huggingface|hf)\.co\/|[^/]+\/[^/]+$)[^:]+\.gguf$/i;
const TAGGED = /^(.{2,}):([^:]+)$/;

const statOf = (path: string) => stat(path).catch(() => undefined);

const imagesWith = (settings: ReaderSettings) => async () =>
  (await import("../tasks/chat/images/files/node-images.ts")).nodeImages(settings);

export const node: Platform = {
  gpu: dawnGpu,
  openStore: openFolderStore,
  createSha256: async () => createHash("sha256"),
  images: imagesWith({}),
  async openPath(text) {
    const path = /^file:/i.test(text) ? pathOfUrl(text) : text.replace(/^~(?=[/\\])/, homedir);
    const found = await statOf(path);
    const [, folder, tag] = (!found && TAGGED.exec(path)) || [];
    if (folder && (await statOf(folder))?.isDirectory()) return openFolderSource(folder, tag);
    const isPath =
      PATH.test(path) || GGUF_PATH.test(path) || found?.isDirectory() || (found && GGUF_FILE.test(path));
    return isPath ? openFolderSource(path) : undefined;
  },
};

function pathOfUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch (cause) {
    const message = `"${url}" is no valid file: URL (${(cause as Error).message}). Pass the folder's path.`;
    throw new ShaderLMError("invalid-option", message, { cause });
  }
}

/** `createEngine`, with the settings that only the command line has. */
export async function createNodeEngine(
  source: ModelSource,
  options?: EngineOptions,
  images: ReaderSettings = {},
): Promise<Engine> {
  const { worker, ...checked } = readOptions(source, options);
  if (worker === true || worker === "shared")
    throw new ShaderLMError(
      "invalid-option",
      `"worker" is not supported in Node, except as false or a port.`,
    );
  const open = worker
    ? openOverPort(worker, { isNode: true })
    : loadOn({ ...node, images: imagesWith(images) });
  return startEngine(open, checked);
}
