/** Which workers are tried. Real ones start in e2e/api-browser.test.ts and e2e/packaging. */
import { afterEach, expect, test, vi } from "vitest";
import { openInBrowser } from "./worker-start.ts";

afterEach(() => vi.unstubAllGlobals());

test("a script of the page's own origin that fails is not tried again through a blob", async () => {
  const refusal = new Error("Not found");
  // Here the library's files have `file:///` URLs.
  vi.stubGlobal("origin", "file://");
  vi.stubGlobal(
    "Worker",
    class {
      constructor(url) {
        throw String(url).startsWith("blob:") ? new Error("A blob") : refusal;
      }
    },
  );
  const opening = openInBrowser(true)({ location: "a/b" }, { signal: new AbortController().signal });
  await expect(opening).rejects.toMatchObject({ code: "worker-failed", cause: refusal });
});
