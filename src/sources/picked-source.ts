/** A model that the user picked or dropped: its files, or the handle of its folder. Both are read in place. */
import { ShaderLMError } from "../error.ts";
import { Body } from "./body.ts";
import { GGUF_FILE, withGguf } from "./gguf-choice.ts";
import { invalidFile, MAX_SMALL_FILE_BYTES, tooLarge } from "./invalid-file.ts";
import { singleFile } from "./single-file.ts";
import { ADAPTER_CONFIG_FILE, roomFor, type Source } from "./source.ts";

/** Each file with its path in the picked folder, or with its bare name. */
export type PickedFiles = readonly (readonly [path: string, file: File])[];

export function openPickedFiles(picked: PickedFiles): Source {
  const root = rootOf(picked.map(([path]) => path));
  const files = new Map(
    picked.filter(([path]) => path.startsWith(root)).map(([path, file]) => [path.slice(root.length), file]),
  );
  const list = async () => [...files.keys()];
  const isFolder = picked.some(([path]) => path.includes("/"));
  const name = isFolder ? "the picked folder" : "the selection";
  const source = fileSource({ name, list, listDeep: list }, async (path) => files.get(path));
  const [first] = files.keys();
  if (isFolder || picked.length > 1 || !first) return withGguf(source);
  const message = `${first} is not a GGUF file. Pick the whole folder, with config.json and the safetensors weights.`;
  return singleFile(source, first, new ShaderLMError("invalid-option", message));
}

/** A picked folder may hold the model further down, and its submodules have configs too: the shallowest wins. */
function rootOf(paths: readonly string[]): string {
  const depth = (path: string) => path.split("/").length;
  const shallowest = (name: string) =>
    paths.filter((path) => `/${path}`.endsWith(`/${name}`)).sort((a, b) => depth(a) - depth(b));
  const [models, adapters] = [shallowest("config.json"), shallowest(ADAPTER_CONFIG_FILE)];
  const isAdapter = adapters[0] && (!models[0] || depth(adapters[0]) < depth(models[0]));
  const [first, second] = isAdapter ? adapters : models;
  const isGguf =
    paths.some((path) => GGUF_FILE.test(path)) && !paths.some((path) => path.endsWith(".safetensors"));
  if (!first || isGguf) {
    const top = paths[0]?.match(/^[^/]*\//)?.[0] ?? "";
    return paths.every((path) => path.startsWith(top)) ? top : "";
  }
  if (second && depth(first) === depth(second)) {
    throw new ShaderLMError(
      "invalid-option",
      `The files are of several models (${first}, ${second}). Pick one.`,
    );
  }
  return first.replace(/[^/]*$/, "");
}

export function openDirectory(directory: FileSystemDirectoryHandle): Source {
  // Each File is kept, since the browser refuses to read one whose file has changed. A new File would hide that change.
  const snapshots = new Map<string, File>();
  async function find(path: string): Promise<File | undefined> {
    if (snapshots.has(path)) return snapshots.get(path);
    const folders = path.split("/");
    const name = folders.pop() ?? "";
    let parent = directory;
    try {
      for (const folder of folders) parent = await parent.getDirectoryHandle(folder);
      snapshots.set(path, await (await parent.getFileHandle(name)).getFile());
      return snapshots.get(path);
    } catch (error) {
      if ((error as Error).name === "NotFoundError") return undefined;
      throw error;
    }
  }
  async function list(): Promise<string[]> {
    const names: string[] = [];
    for await (const name of directory.keys()) names.push(name);
    return names;
  }
  async function listDeep(): Promise<string[]> {
    const paths: string[] = [];
    for await (const entry of directory.values()) {
      if (entry.kind === "file") paths.push(entry.name);
      else for await (const name of entry.keys()) paths.push(`${entry.name}/${name}`);
    }
    return paths;
  }
  return withGguf(fileSource({ name: `the folder ${directory.name}`, list, listDeep }, find));
}

function fileSource(
  folder: Required<Pick<Source, "name" | "list" | "listDeep">>,
  find: (path: string) => Promise<File | undefined>,
): Source {
  const explained = <Result>(path: string, reading: Promise<Result>) =>
    reading.catch((cause: Error) => {
      if (cause instanceof ShaderLMError) throw cause;
      const code = cause.name === "NotAllowedError" ? "access-denied" : "invalid-file";
      const message = `Could not read ${path} of ${folder.name}: it has changed or gone, or the permission has ended. Pick it again.`;
      throw new ShaderLMError(code, message, { cause });
    });
  const withFile = <Result>(path: string, action: (file: File | undefined) => Promise<Result>) =>
    explained(path, find(path).then(action));

  return {
    name: folder.name,
    list: () => explained("the contents", folder.list()),
    listDeep: () => explained("the contents", folder.listDeep()),
    locate: (path) => withFile(path, async (file) => file),
    sizeOf: (path) => withFile(path, async (file) => file?.size),
    readFile: (path) =>
      withFile(path, async (file) => {
        if (file && file.size > MAX_SMALL_FILE_BYTES) throw tooLarge(folder, path);
        return file && new Uint8Array(await file.arrayBuffer());
      }),
    readRange: (path, start, end, into) =>
      withFile(path, async (file) => {
        const bytes = roomFor(end - start, into);
        const filled = await new Body(file?.slice(start, end).stream() ?? null).fill(bytes);
        if (filled < bytes.length) throw invalidFile(folder, path, `ends before byte ${end}`);
        return bytes;
      }),
  };
}
