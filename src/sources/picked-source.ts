/** A model that the user picked or dropped: its files, or the handle of its folder. Both are read in place. */
import { ShaderLMError } from "../error.ts";
import { Body } from "./body.ts";
import { invalidFile, MAX_SMALL_FILE_BYTES, tooLarge } from "./invalid-file.ts";
import { roomFor, type Source } from "./source.ts";

/** Each file with its path in the picked folder, or with its bare name. */
export type PickedFiles = readonly (readonly [path: string, file: File])[];

export function openPickedFiles(picked: PickedFiles): Source {
  const name = "the picked folder";
  // A picked folder may hold the model further down, and its submodules have configs too: the shallowest wins.
  const depth = (path: string) => path.split("/").length;
  const configs = picked.map(([path]) => path).filter((path) => /(^|\/)config\.json$/.test(path));
  const [first, second] = configs.sort((a, b) => depth(a) - depth(b));
  if (first && second && depth(first) === depth(second)) {
    throw new ShaderLMError(
      "invalid-option",
      `The files are of several models (${first}, ${second}). Pick one.`,
    );
  }
  const root = first?.replace(/config\.json$/, "") ?? "";
  const files = new Map(
    picked.filter(([path]) => path.startsWith(root)).map(([path, file]) => [path.slice(root.length), file]),
  );
  return fileSource({ name, list: async () => [...files.keys()] }, async (path) => files.get(path));
}

export function openDirectory(directory: FileSystemDirectoryHandle): Source {
  async function find(path: string): Promise<File | undefined> {
    const folders = path.split("/");
    const name = folders.pop() ?? "";
    let parent = directory;
    try {
      for (const folder of folders) parent = await parent.getDirectoryHandle(folder);
      return await (await parent.getFileHandle(name)).getFile();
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
  return fileSource({ name: `the folder ${directory.name}`, list }, find);
}

function fileSource(
  folder: Required<Pick<Source, "name" | "list">>,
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
