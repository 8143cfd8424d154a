/** The worker's entry point. Its first message is the name of its lock, which worker-start.ts explains. */

import { hostBackend } from "../worker/host.ts";
import { loadInBrowser } from "./load.ts";

const receive = hostBackend(loadInBrowser, (reply) => postMessage(reply));
addEventListener("message", (event) => receive(event.data));

const lock = `shaderlm-worker-${crypto.randomUUID()}`;
navigator.locks
  .request(lock, () => new Promise(() => postMessage(lock)))
  // A sandboxed frame may take no lock.
  .catch(() => postMessage(null));
