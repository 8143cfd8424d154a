/** A cache on disk that lasts for one test. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { folderWith } from "../../testing/files.ts";
import { listModels } from "../catalog.ts";
import { openFolderStore } from "../folder-store.ts";
import { IMPATIENT } from "./hosts.ts";
import { readModel } from "./read-model.ts";

/** An empty cache. Tests may set `beforeWrite`. */
export function newCache(root = folderWith({})) {
  const cache = {
    root,
    beforeWrite: undefined,
    async open() {
      const store = await openFolderStore(root);
      const write = async (...what) => {
        await cache.beforeWrite?.(what[1]);
        await store.write(...what);
      };
      return { ...store, write };
    },
    load: (location, options) => readModel(location, cache.open, { policy: IMPATIENT, ...options }),
    loadFrom: (hub, options) => cache.load("a/b", { hubUrl: hub.url, ...options }),
    list: () => listModels(cache.open),
    files: () =>
      readdirSync(root, { recursive: true })
        .map((path) => join(root, path))
        .filter((path) => statSync(path).isFile()),
  };
  return cache;
}
