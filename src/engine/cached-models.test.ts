import { expect, test } from "vitest";
import { faultyHub } from "../sources/cache/testing/hosts.ts";
import { newCache } from "../sources/cache/testing/temporary-cache.ts";
import { deleteCached } from "./cached-models.ts";

test("a wrong second argument deletes nothing, but an index from `map` is none", async () => {
  const [hub, cache] = [await faultyHub(), newCache()];
  await cache.loadFrom(hub);
  const remove = (options) => deleteCached("a/b", options, { openStore: cache.open });
  for (const options of ["v2", { revison: "v2" }, { revision: 2 }, { hubUrl: "mirror" }]) {
    await expect(async () => remove(options)).rejects.toMatchObject({ code: "invalid-option" });
  }
  expect(await cache.list()).toHaveLength(1);
  await remove(0);
  expect(await cache.list()).toEqual([]);
});
