import { afterEach, expect, test, vi } from "vitest";
import { onDemand } from "./error.ts";

afterEach(() => vi.unstubAllGlobals());

test.each([
  ["in a service worker", "ServiceWorkerGlobalScope", "worker-failed"],
  // An element's id is a global too.
  ['in a page with <form id="registration">', "registration", "download-failed"],
])("a failed import %s", async (_where, global, code) => {
  vi.stubGlobal(global, {});
  await expect(onDemand(() => Promise.reject(new TypeError()))).rejects.toMatchObject({ code });
});
