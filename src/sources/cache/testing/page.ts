/** What the browser tests call, in a page and in its worker alike. */
import { openDirectory, openPickedFiles } from "../../picked-source.ts";
import { deleteModel, listModels } from "../catalog.ts";
import { openOpfsStore } from "../opfs-store.ts";
import { READER_NAME, serveReads, withReaderThreads } from "../reader-threads.ts";
import { readWithChecksum } from "../store.ts";
import { encoderReader, readModel, readSource } from "./read-model.ts";

const openStore = () => (globalThis.document ? openOpfsStore() : openOpfsStore().then(withReaderThreads));

/** Reads a file until a thread has done so, and then a missing one and one of another length. */
async function readByThread(length) {
  const plain = await openOpfsStore();
  await plain.create("folder");
  await plain.write(
    "folder",
    "file",
    new Uint8Array(length).map((_, index) => index % 251),
  );
  let ownReads = 0;
  const store = withReaderThreads({ ...plain, read: (...what) => ++ownReads && plain.read(...what) });
  const read = async (name, length) => {
    const bytes = new Uint8Array(length + 1).subarray(1);
    const checksum = await readWithChecksum(store, "folder", name, bytes);
    return checksum && { checksum, last: bytes.at(-1) };
  };
  const alone = await read("file", length);
  let byThread;
  while (ownReads > 0) {
    ownReads = 0;
    byThread = await read("file", length);
  }
  return { alone, byThread, others: [await read("missing", length), await read("file", length - 1)] };
}

let readEncoder;

/** Loads the text model, and keeps its source for `readEncoder`. */
async function start(location, options) {
  let source;
  const onSource = (opened) => (source = opened);
  const { warnings } = await readModel(location, openStore, { ...options, keepsOpen: true, onSource });
  const read = await encoderReader(source);
  readEncoder = async () => ({ content: await read(), warnings });
}

const actions = {
  start,
  readEncoder: () => readEncoder(),
  readByThread,
  forbidWorkers: () => delete globalThis.Worker,
  load: (location, options) => readModel(location, openStore, options),
  list: () => listModels(openOpfsStore),
  delete: (id) => deleteModel(openOpfsStore, id),
  readFiles: (files) => readSource(openPickedFiles(files)),
  readDirectory: (handle) => readSource(openDirectory(handle)),
  async readReplacedFile() {
    const folder = await navigator.storage.getDirectory();
    const handle = await folder.getFileHandle("data", { create: true });
    const write = async (text) => new Blob([text]).stream().pipeTo(await handle.createWritable());
    await write("An old header");
    const source = openDirectory(folder);
    await source.readRange("data", 0, 4);
    await write("A new and longer header");
    return source.readRange("data", 4, 8);
  },
  async readWhileCollecting(length) {
    const timer = setInterval(gc);
    const file = new File([new Uint8Array(length)], "a");
    const reading = openPickedFiles([["a", file]]).readRange("a", 0, length);
    return (await reading.finally(() => clearInterval(timer))).length;
  },
  remove: (owner, property) => delete globalThis[owner].prototype[property],
};

const perform = async ([name, ...args]) => {
  try {
    return await actions[name](...args);
  } catch ({ code, message }) {
    return { code, message };
  }
};

if (globalThis.document) {
  const worker = new Worker(import.meta.url, { type: "module" });
  const inWorker = (call) =>
    new Promise((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.postMessage(call);
    });
  globalThis.performIn = (thread, call) => (thread === "worker" ? inWorker(call) : perform(call));
} else if (self.name === READER_NAME) {
  serveReads(openOpfsStore);
} else {
  globalThis.onmessage = async ({ data }) => postMessage(await perform(data));
}
