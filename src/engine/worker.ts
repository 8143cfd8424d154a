/** The worker's entry point. */
import { loadInBrowser } from "./load.ts";
import { hostBackend } from "./worker-host.ts";

const receive = hostBackend(loadInBrowser, (reply) => postMessage(reply));
addEventListener("message", (event) => receive(event.data));
