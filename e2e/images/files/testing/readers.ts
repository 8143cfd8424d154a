/** The image reader on each platform, behind one function, and its distance from Pillow's pixels. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { nodeImages } from "../../../../src/tasks/chat/images/files/node-images.ts";
import { listen, pathOf } from "../../../support/loopback.ts";

export const FIXTURES = join(import.meta.dirname, "../fixtures");
export const REQUEST = { name: "image", signal: new AbortController().signal };

export const filesIn = (folder: string) => readdirSync(folder).filter((name) => !name.endsWith(".rgb"));
export const fixture = (name: string) => readFileSync(join(FIXTURES, name));
export const dataUrl = (bytes: Buffer) => `data:image/jpeg;base64,${bytes.toString("base64")}`;

/** It stands alone, so that a page can run it. */
async function compare(reader, url: string, truth: Uint8Array) {
  const file = await reader.read(url, { name: "image", signal: new AbortController().signal });
  const { width, height, rgba } = await reader.decode(structuredClone(file));
  const [trueWidth, trueHeight] = new Uint32Array(truth.slice(0, 8).buffer);
  if (width !== trueWidth || height !== trueHeight || rgba.length !== width * height * 4)
    return `${width} x ${height}, not ${trueWidth} x ${trueHeight}`;
  if (`${[file.width, file.height].sort()}` !== `${[width, height].sort()}`)
    return "the header's size differs";
  let largest = 0;
  for (let at = 0; at < width * height * 3; at++)
    largest = Math.max(largest, Math.abs(rgba[at + Math.floor(at / 3)] - truth[8 + at]));
  return largest;
}

/** Gives the largest difference of a channel from the truth, or the error. */
export type Compare = (file: Buffer, truth: Buffer) => Promise<number | string>;

export const compareInNode: Compare = (file, truth) =>
  compare(nodeImages(), dataUrl(file), new Uint8Array(truth)).catch(
    (error) => `${error.code}: ${error.message}`,
  );

/** Serves a page and a worker that have `reader`, under a policy that forbids fetching data: URLs. */
export async function serveReader() {
  const contents = `import { browserImages } from "./browser-images.ts";
    self.reader = browserImages;
    self.compare = async (url) => {
      const truth = new Uint8Array(await (await fetch("/truth")).arrayBuffer());
      return (${compare})(reader, url, truth).catch((error) => error.code + ": " + error.message);
    };`;
  const resolveDir = join(import.meta.dirname, "../../../../src/tasks/chat/images/files");
  const [script] = buildSync({ stdin: { contents, resolveDir }, bundle: true, write: false }).outputFiles;
  const routes = {
    "/": ["text/html", `<!doctype html><script src="/reader.js"></script>`],
    "/reader.js": ["text/javascript", script.text],
  };
  const policy =
    "default-src 'self'; connect-src 'self' blob: http://127.0.0.1:*; img-src http://127.0.0.1:*";
  const server = await listen((request, response) => {
    const [type, body] = routes[pathOf(request)] ?? ["text/plain", ""];
    response.writeHead(200, { "Content-Type": type, "Content-Security-Policy": policy }).end(body);
  });
  /** `scope` is a page or a worker that has loaded the script. */
  const compareIn =
    (scope): Compare =>
    (file, truth) => {
      routes["/truth"] = ["application/octet-stream", truth];
      return scope.evaluate((url) => self.compare(url), dataUrl(file));
    };
  return { ...server, compareIn };
}

/** The files of a folder that differ from Pillow's pixels, each with its largest difference or its error. */
export async function differences(compareFile: Compare, folder = FIXTURES) {
  const found = {};
  for (const name of filesIn(folder)) {
    const [file, truth] = [name, `${name}.rgb`].map((each) => readFileSync(join(folder, each)));
    const difference = await compareFile(file, truth);
    if (difference !== 0) found[name] = difference;
  }
  return found;
}

/** The errors, and the differences that are over what is allowed. */
export const excess = (found, allowed: (name: string) => number) =>
  Object.fromEntries(Object.entries(found).filter(([name, difference]) => !(difference <= allowed(name))));
