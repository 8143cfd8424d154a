/** What the browser tests call, in a page and in its worker alike. */
import { openDirectory, openPickedFiles } from "../../picked-source.ts";
import { deleteModel, listModels } from "../catalog.ts";
import { openOpfsStore } from "../opfs-store.ts";
import { readModel, readSource } from "./read-model.ts";

const actions = {
  load: (location, options) => readModel(location, openOpfsStore, options),
  list: () => listModels(openOpfsStore),
  delete: (id) => deleteModel(openOpfsStore, id),
  readFiles: (files) => readSource(openPickedFiles(files)),
  readDirectory: (handle) => readSource(openDirectory(handle)),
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
} else {
  globalThis.onmessage = async ({ data }) => postMessage(await perform(data));
}
