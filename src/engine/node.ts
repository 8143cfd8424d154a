/** The package's entry point in Node, where WebGPU is Dawn and a model may be a folder on disk. */
import { stat } from "node:fs/promises";
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";
import { ShaderLMError } from "../error.ts";
import { dawnGpu } from "../gpu/dawn.ts";
import { openFolderSource } from "../loader/folder-source.ts";
import { openUrlSource } from "../loader/url-source.ts";
import { loadBackend, type Platform } from "./load.ts";
import type { EngineOptions } from "./load-types.ts";
import { readOptions } from "./options.ts";
import { startEngine } from "./start.ts";
import type { Engine } from "./types.ts";

export { ShaderLMError };

/** Begins with a dot, a slash or a drive letter, as no Hub id does. */
const PATH = /^(?:[./\\]|[a-z]:[/\\])/i;

export async function createEngine(source: string, options?: EngineOptions): Promise<Engine> {
  const { worker, ...checked } = readOptions(source, options);
  if (worker)
    throw new ShaderLMError("invalid-option", `"worker" is not supported in Node, except as false.`);
  return startEngine(
    async (request, context) => loadBackend({ gpu: await dawnGpu(), openSource }, request, context),
    checked,
  );
}

const openSource: Platform["openSource"] = async (location, options) => {
  const path = location.startsWith("file:///")
    ? fileURLToPath(location)
    : location.replace(/^~(?=[/\\])/, homedir);
  const isFolder = PATH.test(path) || (await stat(path).catch(() => undefined))?.isDirectory();
  return isFolder ? openFolderSource(path) : openUrlSource(location, options);
};
