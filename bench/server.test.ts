import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "./server.ts";

test("every range of a file kept in parts is that of the joined file", async () => {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-parts-"));
  const files = { a: "abc", b: "de", "joined.parts": '["a", "b", "a"]' };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const server = await startServer({ work: folder });
  onTestFinished(() => server.close().then(() => rmSync(folder, { recursive: true })));
  const get = (range) => fetch(`${server.url}/work/joined`, { headers: { Range: `bytes=${range}` } });

  for (let first = 0; first < 8; first++) {
    for (let last = first; last < 10; last++) {
      expect(await (await get(`${first}-${last}`)).text()).toBe("abcdeabc".slice(first, last + 1));
    }
  }
  expect((await get("0-0")).headers.get("Content-Range")).toBe("bytes 0-0/8");
  expect((await get("8-")).status).toBe(416);
});
