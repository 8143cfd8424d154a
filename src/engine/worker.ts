/**
 * The worker's entry point, and that of the threads that read its cache. The worker's first message is the name of its
 * lock, which worker-start.ts explains.
 */
import { READER_NAME, serveReads, withReaderThreads } from "../sources/cache/reader-threads.ts";
import { hostBackend } from "../worker/host.ts";
import { loadOn } from "./load.ts";
import { browser } from "./platform.ts";

function hostEngine(): void {
  const load = loadOn({ ...browser, openStore: () => browser.openStore().then(withReaderThreads) });
  const receive = hostBackend(load, (reply) => postMessage(reply));
  addEventListener("message", (event) => receive(event.data));

  const lock = `shaderlm-worker-${crypto.randomUUID()}`;
  navigator.locks
    .request(lock, () => new Promise(() => postMessage(lock)))
    // A sandboxed frame may take no lock.
    .catch(() => postMessage(null));
}

if (self.name === READER_NAME) serveReads(browser.openStore);
else hostEngine();
