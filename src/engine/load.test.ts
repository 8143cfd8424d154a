import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../e2e/support/loopback.ts";
import { loadOn } from "./load.ts";
import { browser } from "./platform.ts";

/** Loads from a host that treats its first request so. Only then does WebGPU say that it has no adapter. */
async function loadWithoutAdapter(answer) {
  let onRequest;
  const asked = new Promise((resolve) => {
    onRequest = resolve;
  });
  const host = await listen((_request, response) => onRequest(answer(response)));
  onTestFinished(host.close);
  const gpu = { requestAdapter: () => asked.then(() => null) };
  const load = loadOn({ ...browser, gpu: async () => gpu });
  return load({ location: `${host.url}/model`, cache: false }, { signal: new AbortController().signal });
}

test("a missing adapter ends a download that is under way", async () => {
  await expect(loadWithoutAdapter(() => {})).rejects.toMatchObject({ code: "no-webgpu" });
});

test("a missing adapter is the error, though the source failed before", async () => {
  const refuse = (response) =>
    new Promise((done) => response.writeHead(404).end(() => setTimeout(done, 100)));
  await expect(loadWithoutAdapter(refuse)).rejects.toMatchObject({ code: "no-webgpu" });
});
