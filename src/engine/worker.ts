/**
 * The entry point of a page's worker, of the threads that read its cache, and of the shared worker. The first message
 * of a page's worker is the name of its lock, which worker-start.ts explains.
 */
import { READER_NAME, serveReads, withReaderThreads } from "../sources/cache/reader-threads.ts";
import { hostBackend } from "../worker/host.ts";
import { loadOn } from "./load.ts";
import { browser } from "./platform.ts";

function servePage(): void {
  const load = loadOn({ ...browser, openStore: () => browser.openStore().then(withReaderThreads) });
  const receive = hostBackend(load, (reply) => postMessage(reply));
  addEventListener("message", (event) => receive(event.data));

  const lock = `shaderlm-worker-${crypto.randomUUID()}`;
  navigator.locks
    .request(lock, () => new Promise(() => postMessage(lock)))
    // A sandboxed frame may take no lock.
    .catch(() => postMessage(null));
}

async function serveTab(event: Event): Promise<void> {
  (await import("./host-in-browser.ts")).hostInBrowser((event as MessageEvent).ports[0]);
}

if ("onconnect" in self) addEventListener("connect", serveTab);
else if (self.name === READER_NAME) serveReads(browser.openStore);
else servePage();
